//! What a model cannot take goes as a link to a kept copy.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use lanes_tests::home::Home;
use serde_json::Value;

const GIF: &[u8] = b"GIF89a\x01\0\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\0;";

/// The block that the agent gets for this file.
fn block_for(home: &Home, name: &str, content: &[u8]) -> Value {
    let file = home.project.join(name);
    fs::write(&file, content).unwrap();
    let said = home.ok(&["run", "-q", "--file", name, "print blocks"]);
    fs::remove_file(file).unwrap();
    serde_json::from_str::<Value>(&said).unwrap()[1].take()
}

#[track_caller]
fn assert_links_to_a_copy(home: &Home, name: &str, content: &[u8]) {
    let block = block_for(home, name, content);
    assert_eq!(block["type"], "resource_link", "{name}");
    let copy = block["uri"].as_str().unwrap().strip_prefix("file://").unwrap();
    assert!(copy.starts_with(home.paths.tasks().to_str().unwrap()), "{copy}");
    assert!(fs::read(copy).unwrap() == content, "{name}");
    assert_eq!(fs::metadata(copy).unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn what_could_spoil_a_session_is_a_link_even_for_an_agent_that_takes_everything() {
    let home = Home::new();
    home.agent_flags(&["--accepts", "image,embeddedContext"]);
    assert_links_to_a_copy(&home, "a.zip", b"PK\x03\x04\0\0\xff");
    assert_links_to_a_copy(&home, "cut.gif", &GIF[..20]);
    assert_links_to_a_copy(&home, "huge.log", &b"line\n".repeat(100_000));
    assert_eq!(block_for(&home, "misnamed.png", GIF)["mimeType"], "image/gif");
    assert_eq!(block_for(&home, "code.ts", b"let a;")["resource"]["mimeType"], "text/plain");
}

#[test]
fn an_image_for_an_agent_that_takes_none_is_a_link() {
    assert_links_to_a_copy(&Home::new(), "dot.gif", GIF);
}
