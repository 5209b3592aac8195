//! Every screen, on a laptop and on a phone, in light and in dark, passes the accessibility checker.
//! With `LANES_PICTURES=DIR` it also leaves a picture of each there.

use std::env;

use lanes_tests::home::{Home, Setup};
use lanes_tests::web::{Browser, Device};
use serde_json::json;

use super::look;

const CART: &str = r#"use crate::money::Cents;

/// What the customer pays.
pub fn total(lines: &[Line], tax: f64) -> Cents {
    let net: f64 = lines.iter().map(|line| line.price * line.count as f64).sum();
    Cents((net * (1.0 + tax) * 100.0) as i64)
}

pub fn label(total: Cents) -> String {
    format!("Total: {total}")
}
"#;

const MENDED_CART: &str = r#"use crate::money::Cents;

/// What the customer pays. Tax is rounded once, to the nearest cent.
pub fn total(lines: &[Line], tax: f64) -> Cents {
    let net: i64 = lines.iter().map(|line| line.price.0 * line.count).sum();
    Cents(net + (net as f64 * tax).round() as i64)
}

pub fn label(total: Cents) -> String {
    format!("Total: {total}")
}
"#;

const REPORT: &str = r"The total is right again. Prices were summed as floats and then **cut off**. They are now summed in cents, in [the cart](src/cart.rs:5).\n\n```rust\nCents(net + (net as f64 * tax).round() as i64)\n```\n\n| Cart | Before | After |\n| --- | --- | --- |\n| 3 × 19.99 | 71.95 | 71.96 |";

/// Each task's name, its prompt, its flags, and what its agent does.
fn night() -> Vec<(&'static str, &'static str, &'static [&'static str], String)> {
    let mend = format!(
        "plan 'completed=Find where cents are lost' 'completed=Sum in cents'
        tool r kind=read title='Read src/cart.rs'; tool-end r
        tool e kind=edit title='Edit src/cart.rs'; tool-end e path=src/cart.rs old='let net: f64' new='let net: i64'
        tool t kind=execute title='cargo test'; tool-end t output='test result: ok. 41 passed'
        sh 'cp $HOME/cart.rs src; git mv NOTES docs.md'; call; call; say '{REPORT}'"
    );
    let text = str::to_owned;
    vec![
        (
            "changelog",
            "Write the changelog for 2.4",
            &[],
            text("append CHANGELOG.md '# 2.4\\n'; call; say 'The changelog covers 2.4.'"),
        ),
        ("cart-rounding", "Fix the total being off by a cent", &[], mend),
        (
            "dead-links",
            "Find and fix dead links",
            &[],
            text("sh 'seq 14 > links.txt'; call; say 'Fixed 14 dead links, and none is left.'"),
        ),
        (
            "upgrade-orm",
            "Upgrade the ORM",
            &["--check", "echo '2 tests failed'; false", "--repairs", "0"],
            text("sh 'seq 120 > orm.lock'; call; call; call; say 'Everything works.'"),
        ),
        (
            "migrate-orders",
            "Split the orders table",
            &[],
            text(
                r#"ask m options=allow_once:"Allow once",reject_once:Deny kind=execute title='Apply the migration to staging' input='"npm run migrate -- --env staging"'"#,
            ),
        ),
        (
            "search-index",
            "Add typo tolerance to search",
            &[],
            text("call; tool b title='cargo build'; hang"),
        ),
        (
            "order-emails",
            "Send a receipt after an order",
            &["--in", "search-index"],
            text("say Done"),
        ),
    ]
}

fn morning() -> Home {
    let home = Home::with(Setup { lanes: Some(3), ..Setup::default() });
    let write = |path: &str, text: &str| {
        home.sh(&format!("printf %s {} > {path}", shlex::try_quote(text).unwrap()))
    };
    home.sh("mkdir src; seq 9 > NOTES");
    write("src/cart.rs", CART);
    write("$HOME/cart.rs", MENDED_CART);
    write(".lanes.toml", "worktree = true\ncheck = 'true'\n");
    home.init_git();
    home.ok(&["trust"]);
    for (name, prompt, flags, script) in night() {
        // The timeline is to have something to show.
        home.agent_flags(&["--on-prose", &format!("note {name}; sleep 1500ms\n{script}")]);
        home.ok(&[&["run", "-d", "-n", name], flags, &[prompt]].concat());
        if !flags.contains(&"--in") {
            home.until_noted(name);
        }
    }
    home.run(&["wait", "changelog", "cart-rounding", "dead-links", "upgrade-orm"]).exits(8);
    home.ok(&["land", "changelog"]);
    home.until_approval("migrate-orders");
    home.ok(&["harness", "pause", "shell"]);
    home
}

#[test]
fn on_a_laptop() {
    tour(Device::Laptop, "laptop");
}

#[test]
fn on_a_phone() {
    tour(Device::Phone, "phone");
}

fn tour(device: Device, prefix: &str) {
    let home = morning();
    let (gateway, mut page) = look(&home, device, "");
    let mut findings = Vec::new();
    let mut check = |page: &mut Browser, screen: &str| {
        page.miss("[aria-busy]", "");
        for scheme in ["dark", "light"] {
            page.act(&["scheme", scheme]);
            if let Ok(folder) = env::var("LANES_PICTURES") {
                page.act(&["screenshot", &format!("{folder}/{prefix}-{screen}-{scheme}.png")]);
            }
            let found = page.act(&["audit"]);
            findings.extend((found != json!([])).then(|| format!("{screen}, {scheme}: {found:#}")));
        }
    };
    page.see("#list", "To land");
    if device == Device::Phone {
        check(&mut page, "list");
        page.click("a", "Overview");
    }
    page.see(".approval button:not([aria-disabled=true])", "Allow once");
    page.see(".usage", "scripted");
    check(&mut page, "overview");
    page.evaluate("document.querySelector('.usage').scrollIntoView()");
    check(&mut page, "overview-end");

    page.open_task("cart-rounding");
    page.see(".message .code span", "");
    page.click(".steps > summary", "");
    page.click(".step > summary", "Edit");
    check(&mut page, "conversation");
    page.click(".tab", "Changes");
    page.see(".line .keyword", "let");
    page.click(".line.added:has-text('round()') .numbers", "");
    page.act(&["type", "Round half to even, as the invoices do."]);
    check(&mut page, "changes");
    page.click(".actions button", "Land");
    check(&mut page, "land");
    page.click("dialog button", "Back");

    page.open_task("upgrade-orm");
    page.see(".output", "2 tests failed");
    page.click("button", "More");
    check(&mut page, "failure");
    page.press("Escape");
    page.open_task("migrate-orders");
    page.see(".approval button:not([aria-disabled=true])", "Allow once");
    check(&mut page, "approval");
    page.press("?");
    check(&mut page, "keys");
    page.click("dialog button", "Back");
    page.press("n");
    page.see("select", "the default");
    check(&mut page, "new-task");
    drop(gateway);
    page.see("#connection", "Out of date");
    check(&mut page, "outage");
    assert!(findings.is_empty(), "{}", findings.join("\n"));
}
