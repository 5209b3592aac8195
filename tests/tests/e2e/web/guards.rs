//! What the gateway refuses, and what agent text cannot do.

use std::fs;
use std::io::{self, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use lanes_tests::home::Home;
use lanes_tests::web::{Browser, Gateway};
use serde_json::json;

/// The whole response to a POST.
pub fn post(gateway: &Gateway, path: &str, headers: &[&str], body: &str) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", gateway.port)).unwrap();
    let (headers, length) = (headers.join("\r\n"), body.len());
    let fixed = "Content-Type: application/json\r\nConnection: close";
    let request = format!(
        "POST {path} HTTP/1.1\r\n{headers}\r\n{fixed}\r\nContent-Length: {length}\r\n\r\n{body}"
    );
    stream.write_all(request.as_bytes()).unwrap();
    io::read_to_string(stream).unwrap()
}

#[test]
fn a_request_without_the_token_or_from_another_origin_is_refused() {
    let home = Home::new();
    let gateway = Gateway::start(&home);
    let submit = json!({ "prompt": { "text": "say hi" }, "directory": home.project }).to_string();
    let status = |path, headers: &[&str]| post(&gateway, path, headers, &submit)[9..12].to_owned();
    let token = &*format!("Authorization: Bearer {}", gateway.token);
    let host = "Host: localhost:9000";

    for path in ["/api/Submit", "/view/board", "/view/transcript", "/markdown", "/places"] {
        assert_eq!(status(path, &[host]), "401");
        assert_eq!(status(path, &[host, &token[..token.len() - 1]]), "401");
    }
    for origin in ["http://example.test", "http://localhost:9001", "null"] {
        assert_eq!(status("/api/Submit", &[host, token, &format!("Origin: {origin}")]), "403");
    }
    for name in ["example.test:9000", "localhost.example.test"] {
        let (host, origin) = (format!("Host: {name}"), format!("Origin: http://{name}"));
        assert_eq!(status("/api/Submit", &[&host, token, &origin]), "403");
    }
    assert_eq!(status("/api/Shutdown", &[host, token]), "404");
    assert_eq!(status("/api/Interrupt", &[host, token]), "400");
    assert_eq!(home.json(&["ls"]), json!([]));

    assert_eq!(status("/api/Submit", &[host, token, "Origin: http://localhost:9000"]), "200");
    assert_eq!(home.json(&["ls"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_browser_without_the_token_sees_no_task_until_it_opens_the_link() {
    let home = Home::new();
    home.start("secret", "say hi");
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.address());
    page.see("#connection", "Open the link that lanes web prints");
    page.miss("body", "secret");

    page.act(&["open", &gateway.link]);
    page.see("#list", "secret");
    assert!(!page.evaluate("location.href").to_string().contains(&gateway.token));
    assert!(!page.requests().concat().contains(&gateway.token));
}

#[test]
fn the_token_is_owner_only_and_a_damaged_one_or_a_taken_port_is_explained() {
    let home = Home::new();
    let gateway = Gateway::start(&home);
    let file = home.paths.state.join("web-token");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    home.run(&["web", "--port", &gateway.port.to_string()]).exits(1).says("--port");

    fs::write(&file, "").unwrap();
    home.run(&["web", "--port", "0"]).exits(1).says("delete it");
    fs::remove_file(&file).unwrap();
    assert_ne!(Gateway::start(&home).token, gateway.token);
}

#[test]
fn markup_and_script_from_an_agent_show_as_text() {
    const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";
    let home = Home::new();
    let gateway = Gateway::start(&home);
    let image = format!("{}pixel.png", gateway.address());
    let script = [
        format!("plan 'pending={MARKUP}'; think '{MARKUP}'"),
        format!(
            "tool t title='{MARKUP}'; tool-end t output='{MARKUP}' path=a old=a new='{MARKUP}'"
        ),
        format!(
            r"say '**Bold** {MARKUP}\n\n{MARKUP}\n\n[run](javascript:alert(3)) ![pixel]({image})'"
        ),
        format!("ask a title='{MARKUP}\u{202e}'; error '{MARKUP}'"),
    ];
    home.start("markup", &script.join("\n"));
    let mut page = Browser::open(&home, &gateway.link);
    page.see(".approval", &format!(r"{MARKUP}\u{{202e}}"));
    page.click("#list a", "markup");
    page.click("button", "Allow once");
    page.see(".callout", MARKUP);
    page.see(".message strong", "Bold");
    page.click(".steps > summary", "step");
    page.click(".step > summary", "Thinking");
    page.click(".step > summary", MARKUP);
    for place in [".prompt", ".thought", ".plan", ".step summary", ".output", ".patch", ".message"]
    {
        page.see(place, MARKUP);
    }

    assert_eq!(
        page.evaluate("document.querySelectorAll(':is(nav, main) :is(img, script)').length"),
        0
    );
    let links = page.evaluate("[...document.querySelectorAll('.message a')].map((a) => a.href)");
    assert_eq!(links, json!([image]));
    assert!(!page.requests().contains(&image));
}
