//! The page keeps its token to itself.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use lanes_tests::home::{Home, PATIENCE};
use lanes_tests::web::{Browser, Gateway};
use serde_json::json;

use super::guards::post;

/// A server without the token on the gateway's port. It says yes to everything, and gives each
/// request that it gets.
fn other_server(port: u16) -> Receiver<String> {
    let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let mut request = String::new();
            while reader.read_line(&mut request).is_ok_and(|length| length > 2) {}
            let lower = request.to_lowercase();
            let length = lower.lines().find_map(|line| line.strip_prefix("content-length: "));
            let length = length.map_or(0, |length| length.parse().unwrap());
            let _ = reader.take(length).read_to_string(&mut request);
            let body = json!({ "ticket": "0", "proof": "AAAA" });
            let _ = write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{body}");
            if !request.is_empty() && sender.send(request).is_err() {
                break;
            }
        }
    });
    requests
}

#[test]
fn whoever_next_listens_on_the_port_gets_neither_the_token_nor_a_prompt() {
    let home = Home::new();
    home.ok(&["run", "-n", "work", "say Hi"]);
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.click("#list a", "work");
    page.see(".message", "Hi");
    let (port, token) = (gateway.port, gateway.token.clone());
    drop(gateway);
    let requests = other_server(port);

    let first = requests.recv_timeout(PATIENCE).unwrap();
    assert!(!first.contains(&token), "{first}");
    page.see("#connection", "lacks the token of the server");
    page.fill("Follow-up", "say secret");
    page.click("button", "Send");
    page.see(".problem", "token");
    for request in requests.try_iter().chain([first]) {
        assert!(request.starts_with("POST /hello "), "{request}");
        assert!(!request.contains(&token) && !request.contains("secret"), "{request}");
    }
    assert!(!page.evaluate("JSON.stringify(localStorage)").to_string().contains(&token));
}

#[test]
fn a_call_that_went_astray_after_the_check_is_good_only_as_it_is_and_only_once() {
    let home = Home::new();
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.see("#list", "No tasks yet");
    let mut astray = || {
        page.click("a", "Overview");
        page.act(&["divert", "ListHarnesses"]);
        page.click("a", "New task");
        let header = page.act(&["diverted"]);
        assert!(!header.to_string().contains(&gateway.token));
        format!("Authorization: {}", header.as_str().unwrap())
    };
    let status = |path, header: &str, body| {
        post(&gateway, path, &["Host: localhost", header], body)[9..12].to_owned()
    };
    assert_eq!(status("/api/ListTasks", &astray(), "{}"), "401");
    assert_eq!(status("/api/ListHarnesses", &astray(), "{ }"), "401");
    let header = astray();
    assert_eq!(status("/api/ListHarnesses", &header, "{}"), "200");
    assert_eq!(status("/api/ListHarnesses", &header, "{}"), "401");
}

#[test]
fn a_wrong_link_leaves_a_good_token_alone() {
    let home = Home::new();
    home.start("work", "say Hi");
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.link);
    page.see("#list", "work");
    page.act(&["open", &format!("{}#token={}", gateway.address(), "0".repeat(32))]);
    page.see("#notice, #connection", "token");
    page.act(&["reload"]);
    page.see("#list", "work");
}

#[test]
fn a_token_that_was_stored_as_text_still_opens_the_page() {
    let home = Home::new();
    home.start("work", "say Hi");
    let gateway = Gateway::start(&home);
    let mut page = Browser::open(&home, &gateway.address());
    page.see("#connection", "Open the link");
    page.evaluate(&format!("localStorage.token = '\"{}\"'", gateway.token));
    for _ in 0..2 {
        page.act(&["reload"]);
        page.see("#list", "work");
        assert_eq!(page.evaluate("'token' in localStorage"), false);
    }
}
