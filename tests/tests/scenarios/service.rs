//! `service`, against stand-ins for `systemctl` and `launchctl` that record their arguments and
//! start or signal a real `lanes serve`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;

use lanes_tests::home::{Home, PATIENCE, Running, Setup};

const STAND_IN: &str = r#"echo "$*" >> $HOME/calls
case "$*" in
  *restart*|bootstrap*) lanes serve > /dev/null 2>&1 & echo $! > $HOME/pid ;;
  *--signal=TERM*|bootout*) kill -TERM $(cat $HOME/pid) ;;
esac"#;

fn supervised() -> Home {
    let home = Home::new();
    home.stand_in("systemctl", STAND_IN);
    home.stand_in("launchctl", STAND_IN);
    home
}

#[test]
fn a_turn_runs_on_through_install_and_uninstall() {
    for (supervisor, start) in [("systemd", "enable lanes.service"), ("launchd", "bootstrap gui/")]
    {
        let home = supervised();
        home.start("t", "gate go; say Done.");
        home.until_state("t", "running");
        let worker = home.worker_pid("t");

        let installed = home.json(&["service", "install", "--supervisor", supervisor]);
        let path = installed["path"].as_str().unwrap();
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600);
        home.until("the service to take over", || home.json(&["status"])["on_demand"] == false);

        home.ok(&["service", "uninstall", "--supervisor", supervisor]);
        assert_eq!(home.json(&["status"])["on_demand"], true);
        assert!(!fs::exists(path).unwrap());
        let calls = home.sh("cat $HOME/calls");
        assert!(calls.contains(start) && !calls.contains("stop"), "{calls}");

        assert_eq!(home.worker_pid("t"), worker);
        home.open_gate("go");
        home.ok(&["wait", "t"]);
    }
}

#[test]
fn settings_survive_a_reinstall() {
    let edits = [
        ("systemd", "RestartSec=1", "RestartSec=0", "\"OTEL_BSP_SCHEDULE_DELAY=0\""),
        ("launchd", "RunAtLoad</key><true/>", "RunAtLoad</key><false/>", "DELAY</key><string>0<"),
    ];
    for (supervisor, default, edited, variable) in edits {
        let home = Home::with(Setup { config: "[timeouts]\nidle = 0".into(), ..Setup::default() });
        ["systemctl", "launchctl"].iter().for_each(|name| home.stand_in(name, "true"));
        let config = fs::read(&home.paths.config).unwrap();
        let install = |variables: &[(&str, &str)]| {
            let mut command =
                home.command(&["--json", "service", "install", "--supervisor", supervisor]);
            Running::start(command.envs(variables.iter().copied())).finish()
        };
        let first = [("OTEL_BSP_SCHEDULE_DELAY", "0"), ("LANG", "fr_FR"), ("API_KEY", "secret")];
        let path = install(&first).exits(0).json()["path"].as_str().unwrap().to_owned();
        let text = fs::read_to_string(&path).unwrap().replace(default, edited);
        fs::write(&path, &text).unwrap();

        install(&[]).exits(0);
        let again = fs::read_to_string(&path).unwrap();
        assert_eq!(again, text.replace("fr_FR", "C.UTF-8"));
        assert!(again.contains(edited) && again.contains(variable) && !again.contains("secret"));
        assert_eq!(fs::read(&home.paths.config).unwrap(), config);

        install(&[("LANES_HOME", "elsewhere")]).exits(1).says("another LANES_HOME");
    }
}

#[test]
fn nothing_is_written_by_print_or_without_a_supervisor() {
    let home = Home::new();
    let install = ["service", "install", "--supervisor", "systemd"];
    assert!(home.ok(&[&install[..], &["--print"]].concat()).contains("KillMode=process"));
    home.run(&install).exits(1).says("nothing was installed").says("`lanes serve`");
    home.stand_in("systemctl", "echo Failed to connect to bus >&2; exit 1");
    home.run(&install).exits(1).says("Failed to connect to bus");
    assert_eq!(home.sh("ls -A $HOME"), "");
    assert!(home.ok(&["service", "uninstall"]).starts_with("There is no service"));
}

#[test]
fn serve_tells_its_supervisor_when_it_is_ready() {
    let home = Home::new();
    let socket = home.root().join("notify");
    let supervisor = UnixDatagram::bind(&socket).unwrap();
    supervisor.set_read_timeout(Some(PATIENCE)).unwrap();
    let serve = Running::start(home.command(&["serve"]).env("NOTIFY_SOCKET", &socket));
    let mut message = [0; 64];
    supervisor.recv(&mut message).unwrap();
    assert!(message.starts_with(b"READY=1"));
    assert_eq!(home.scheduler_pid(), serve.pid());
}
