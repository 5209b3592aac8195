//! The JavaScript type-checks, against types made from the `.proto` files.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::{fs, iter};

use lanes_proto::json::POOL;
use lanes_tests::real::Tools;
use prost_reflect::{FieldDescriptor, Kind};

/// `lanes.v1` in TypeScript, as `lanes_proto::json` writes it.
fn declarations() -> String {
    let enums = POOL.all_enums().filter(|of| of.package_name() == "lanes.v1").map(|of| {
        let prefix = of.default_value().name().len() - "UNSPECIFIED".len();
        let words = of.values().skip(1).map(|value| value.name()[prefix..].to_lowercase());
        let words: String = words.map(|word| format!("| {word:?} ")).collect();
        format!("type {} = {words};\n", of.name())
    });
    let messages = POOL.all_messages().filter(|of| of.package_name() == "lanes.v1");
    let messages = messages.filter(|of| !of.is_map_entry()).map(|of| {
        format!("interface {} {{ {} }}\n", of.name(), of.fields().map(member).collect::<String>())
    });
    let service = POOL.get_service_by_name("lanes.v1.Lanes").unwrap();
    let methods = service.methods().map(|method| {
        let (request, reply) = (method.input(), method.output());
        let (request, mut reply) = (request.name(), reply.name().to_owned());
        if method.is_server_streaming() {
            reply = format!("Partial<{reply}>");
        }
        format!("{}: {{ request: {request}, reply: {reply} }};\n", method.name())
    });
    let methods = format!("interface Methods {{ {} }}", methods.collect::<String>());
    let all: String = enums.chain(messages).chain(iter::once(methods)).collect();
    format!("declare module \"lanes.v1\" {{\n{all}}}\n")
}

fn member(field: FieldDescriptor) -> String {
    let (base, nullable) = match field.kind() {
        _ if field.is_map() => ("Record<string, string>".to_owned(), false),
        Kind::Message(of) if of.package_name() == "google.protobuf" => ("string".to_owned(), true),
        Kind::Message(of) => (of.name().to_owned(), true),
        Kind::Enum(of) => (of.name().to_owned(), true),
        Kind::String | Kind::Bytes => ("string".to_owned(), false),
        Kind::Bool => ("boolean".to_owned(), false),
        _ => ("number".to_owned(), false),
    };
    match field.name() {
        name if field.is_list() => format!("{name}: {base}[]; "),
        name if field.containing_oneof().is_some_and(|it| !it.is_synthetic()) => {
            format!("{name}?: {base}; ")
        }
        name if nullable || field.supports_presence() => format!("{name}: {base} | null; "),
        name => format!("{name}: {base}; "),
    }
}

pub fn type_check(folder: &Path, args: &[&str]) {
    let tools = Tools::locate();
    let mut tsc = Command::new(tools.node().unwrap());
    tsc.arg(tools.tsc().unwrap()).args(["--noEmit", "--allowJs", "--checkJs", "--strict"]);
    tsc.args(["--noUnusedLocals", "--target", "es2024"]).args(args);
    let output = tsc.current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn the_page_type_checks_against_the_proto_files() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("lanes.d.ts"), declarations()).unwrap();
    let main = concat!(env!("CARGO_MANIFEST_DIR"), "/../scheduler/web/src/page/main.js");
    type_check(folder.path(), &["--lib", "es2024,dom,dom.iterable", "lanes.d.ts", main]);
}

#[test]
fn the_browser_driver_type_checks() {
    let folder = tempfile::tempdir().unwrap();
    let packages = Tools::locate().playwright().unwrap();
    symlink(packages, folder.path().join("node_modules")).unwrap();
    fs::write(folder.path().join("driver.mjs"), lanes_tests::web::DRIVER).unwrap();
    type_check(folder.path(), &["--skipLibCheck", "--module", "nodenext", "driver.mjs"]);
}
