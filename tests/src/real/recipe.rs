//! The files and variables that point each harness at the scripted model and keep it offline.

use serde_json::json;

use super::{Harness, Permissions};

pub struct Recipe {
    /// Relative to `HOME`.
    pub files: Vec<(&'static str, String)>,
    pub env: Vec<(&'static str, String)>,
}

pub fn recipe(harness: Harness, url: &str, permissions: Permissions) -> Recipe {
    let ask = permissions == Permissions::Ask;
    match harness {
        Harness::Pi => pi(url, ask),
        Harness::Claude => claude(url, ask),
        Harness::Codex => codex(url, ask),
        Harness::OpenCode => opencode(url, ask),
        Harness::Hermes => hermes(url),
    }
}

fn switched_on(names: &[&'static str]) -> Vec<(&'static str, String)> {
    names.iter().map(|name| (*name, "1".into())).collect()
}

fn pi(url: &str, ask: bool) -> Recipe {
    let models = json!({"providers": {"mock": {
        "baseUrl": format!("{url}/v1"), "api": "openai-completions", "apiKey": "dummy",
        "models": [{"id": "m1", "input": ["text", "image"]}, {"id": "m2"}],
    }}});
    let settings = json!({"defaultProvider": "mock", "defaultModel": "m1", "quietStartup": true});
    let mut files = vec![
        (".pi/agent/models.json", models.to_string()),
        (".pi/agent/settings.json", settings.to_string()),
    ];
    if ask {
        files.push((".pi/agent/extensions/ask.ts", include_str!("pi-ask.ts").into()));
    }
    Recipe { files, env: switched_on(&["PI_OFFLINE"]) }
}

fn claude(url: &str, ask: bool) -> Recipe {
    let mut env = switched_on(&[
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "CLAUDE_CODE_MAX_RETRIES",
        "DISABLE_AUTOUPDATER",
        "DISABLE_ERROR_REPORTING",
        "DISABLE_TELEMETRY",
    ]);
    env.extend([("ANTHROPIC_BASE_URL", url.into()), ("ANTHROPIC_API_KEY", "dummy".into())]);
    let settings = json!({"permissions": {"defaultMode": "default"}});
    Recipe {
        files: Vec::from_iter(ask.then(|| (".claude/settings.json", settings.to_string()))),
        env,
    }
}

fn codex(url: &str, ask: bool) -> Recipe {
    let config = format!(
        r#"model = "scripted"
model_provider = "mock"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false

[features]
plugins = false
remote_plugin = false
apps = false
daemon_auto_start = false
daemon_updates = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
"#
    );
    let mut env = vec![("MOCK_KEY", "dummy".into()), ("NO_BROWSER", "1".into())];
    env.extend(ask.then(|| ("INITIAL_AGENT_MODE", "workspace-write".into())));
    Recipe { files: vec![(".codex/config.toml", config)], env }
}

fn opencode(url: &str, ask: bool) -> Recipe {
    let mut config = json!({
        "model": "mock/m1", "enabled_providers": ["mock"], "autoupdate": false, "share": "disabled",
        "provider": {"mock": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": format!("{url}/v1"), "apiKey": "dummy"},
            "models": {"m1": {"modalities": {"input": ["text", "image"], "output": ["text"]}}, "m2": {}},
        }},
    });
    if ask {
        config["permission"] = json!({"bash": "ask"});
    }
    let env = switched_on(&[
        "OPENCODE_DISABLE_AUTOUPDATE",
        "OPENCODE_DISABLE_CLAUDE_CODE",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS",
        "OPENCODE_DISABLE_LSP_DOWNLOAD",
        "OPENCODE_DISABLE_MODELS_FETCH",
    ]);
    Recipe { files: vec![(".config/opencode/opencode.json", config.to_string())], env }
}

/// Hermes always asks about a command that looks dangerous.
fn hermes(url: &str) -> Recipe {
    let config = json!({
        "model": {
            "provider": "custom", "default": "scripted", "base_url": format!("{url}/v1"),
            "api_key": "dummy", "context_length": 200_000, "supports_vision": true,
        },
        "approvals": {"mode": "manual"},
        "security": {"tirith_enabled": false, "allow_lazy_installs": false},
        "model_catalog": {"enabled": false},
        "auxiliary": {"title_generation": {"enabled": false}},
    });
    // Fresh caches keep it from trying to download its catalogues.
    let catalogue = json!({"mock": {"models": {}}});
    let metadata = json!({"mock/none": {"context_length": 200_000}});
    let files = vec![
        (".hermes/config.yaml", config.to_string()),
        (".hermes/models_dev_cache.json", catalogue.to_string()),
        (".hermes/cache/openrouter_model_metadata.json", metadata.to_string()),
    ];
    Recipe { files, env: switched_on(&["HERMES_DISABLE_LAZY_INSTALLS"]) }
}
