//! Compiles the `.proto` files with protox, so that no `protoc` is needed.

use std::{env, error::Error, fs, path::PathBuf};

use protox::prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=lanes");
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_imports(true).include_source_info(true);
    compiler.open_files(["lanes/v1/lanes.proto", "lanes/worker/v1/worker.proto"])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;
    // With their comments they take milliseconds to read, which each `--json` would wait for.
    let mut bare = compiler.file_descriptor_set();
    bare.file.iter_mut().for_each(|file| file.source_code_info = None);
    fs::write(out.join("bare.bin"), bare.encode_to_vec())?;

    // The verdicts that ship are in a JSON file.
    let serde =
        r#"#[derive(serde::Serialize, serde::Deserialize)] #[serde(rename_all = "snake_case")]"#;
    let builder = tonic_prost_build::configure()
        .codec_path("crate::codec::Codec")
        .btree_map(".")
        .bytes(".lanes.v1.File.data")
        .enum_attribute(".lanes.v1.Verdict", serde);
    let mut config = tonic_prost_build::Config::new();
    config.enable_type_names();
    Ok(builder.compile_fds_with_config(compiler.file_descriptor_set(), config)?)
}
