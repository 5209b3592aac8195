//! Compiles the `.proto` files with protox, so that no `protoc` is needed.

use std::{env, error::Error, fs, path::PathBuf};

/// Types that the scheduler stores as JSON.
const STORED_ENUMS: [&str; 8] =
    ["Attention", "State", "Cause", "Policy", "Checkout", "ApprovalState", "Verdict", "Decision"];
const STORED_MESSAGES: [&str; 5] = [
    ".lanes.v1.Choice",
    ".lanes.v1.ToolCall",
    ".lanes.v1.FileDiff",
    ".lanes.v1.Worktree",
    ".lanes.worker.v1.Limits",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=lanes");
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_imports(true).include_source_info(true);
    compiler.open_files(["lanes/v1/lanes.proto", "lanes/worker/v1/worker.proto"])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;

    let serde = "#[derive(serde::Serialize, serde::Deserialize)]";
    let mut builder = tonic_prost_build::configure().btree_map(".").bytes(".lanes.v1.File.data");
    for name in STORED_ENUMS {
        let attribute = format!(r#"{serde} #[serde(rename_all = "snake_case")]"#);
        builder = builder.enum_attribute(format!(".lanes.v1.{name}"), attribute);
    }
    for path in STORED_MESSAGES {
        builder = builder.message_attribute(path, format!("{serde} #[serde(default)]"));
    }
    let mut config = tonic_prost_build::Config::new();
    config.enable_type_names();
    Ok(builder.compile_fds_with_config(compiler.file_descriptor_set(), config)?)
}
