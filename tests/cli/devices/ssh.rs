//! A real sshd on loopback, inside the rig so that nothing else can reach it.

use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command};

use super::{assert_nothing_is_left_running, measurements, pushed, quick};
use crate::support::rig::{Rig, eventually};
use crate::support::running::{Running, processes, signal};
use crate::support::{Folder, Ran, skip};

const SSHD: &str = "/usr/sbin/sshd";

/// An sshd, which the `ssh` in `path` knows as `board`.
struct Board {
    sshd: Child,
    path: String,
}

fn has_sshd() -> bool {
    let has = std::fs::exists(SSHD).unwrap();
    if !has {
        skip("no sshd; install openssh-server");
    }
    has
}

impl Board {
    fn start(folder: &Folder) -> Self {
        let home = folder.path("").display().to_string();
        for key in ["host_key", "key"] {
            Ran::of(
                Command::new("ssh-keygen")
                    .args(["-q", "-t", "ed25519", "-N", "", "-f"])
                    .arg(folder.path(key)),
            )
            .exits(0);
        }
        let server = folder.write(
            "sshd_config",
            format!("ListenAddress 127.0.0.1:2222\nHostKey {home}host_key\nAuthorizedKeysFile {home}key.pub\nStrictModes no\nPidFile none\nPasswordAuthentication no\nSetEnv HOME={home}home PATH={}\n", std::env::var("PATH").unwrap()),
        );
        // ssh finds the user's configuration by the password file, whatever HOME says.
        folder.write(
            "ssh_config",
            format!("Host board\nIdentityFile {home}key\nHost *\nHostName 127.0.0.1\nPort 2222\nIdentityAgent none\nUserKnownHostsFile {home}known\nStrictHostKeyChecking accept-new\n"),
        );
        let ssh = folder.write(
            "bin/ssh",
            format!("#!/bin/sh\nexec /usr/bin/ssh -F {home}ssh_config \"$@\"\n"),
        );
        std::fs::set_permissions(ssh, PermissionsExt::from_mode(0o755)).unwrap();
        // As root, sshd wants /run/sshd; the rig's mounts are its own. Its other user does not
        // exist in a rig that a user started, so there sshd runs as that user again.
        let script = format!(
            "read -r _ user _ </proc/self/uid_map
            [ \"$user\" = 0 ] || exec unshare --map-user=\"$user\" {SSHD} -D -f \"$0\" -E \"$0.log\"
            mount -t tmpfs -o mode=755 run /run && mkdir /run/sshd && exec {SSHD} -D -f \"$0\" -E \"$0.log\""
        );
        let sshd = Command::new("sh")
            .args(["-c", &script])
            .arg(server)
            .spawn()
            .unwrap();
        let user = Ran::of(Command::new("sh").args([
            "-c",
            "read -r _ user _ </proc/self/uid_map; id -nu \"$user\"",
        ]))
        .exits(0)
        .stdout;
        let config = std::fs::read_to_string(folder.path("ssh_config")).unwrap();
        folder.write("ssh_config", format!("{config}User {user}"));
        eventually("sshd listens", || {
            std::net::TcpStream::connect("127.0.0.1:2222").is_ok()
        });
        Self {
            sshd,
            path: format!("{home}bin:{}", std::env::var("PATH").unwrap()),
        }
    }

    fn run(&self, folder: &Folder, profile: &str, models: &[&str]) -> Command {
        folder.write("devices/far.toml", profile);
        let mut run = quick(folder, "far", models);
        run.env("PATH", &self.path);
        run
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        self.sshd.kill().unwrap();
        self.sshd.wait().unwrap();
    }
}

const BOARD: &str = "transport = 'ssh'\nssh = 'board'";

#[test]
fn a_board_runs_both_formats() {
    if !has_sshd() {
        return;
    }
    Rig::of(0).with_runtime().run(|_| {
        let folder = Folder::new();
        let board = Board::start(&folder);
        let run = |profile| {
            Ran::of(&mut board.run(
                &folder,
                profile,
                &["conv_f32.tflite", "tiny_trained.litertlm"],
            ))
        };
        let cells = run(BOARD).exits(0).json();
        assert!(cells[0]["latency_p50_ms"].as_f64() > Some(0.0));
        assert!(cells[1]["decode_tokens_per_s"].as_f64() > Some(0.0));
        let log = std::fs::read_to_string(folder.path("sshd_config.log")).unwrap();
        assert_eq!(log.matches("Accepted publickey").count(), 2);
        assert!(folder.path("home/.cache/bench-lab/files").is_dir());
        assert_eq!(pushed(&run(BOARD).exits(0)), [""; 0]);
        assert!(
            measurements(&folder.path("records"))
                .iter()
                .all(|cell| cell["device"]["stand_in"] == false)
        );

        run("transport = 'ssh'\nssh = 'without-a-key'")
            .exits(3)
            .says("Permission denied");
        assert_nothing_is_left_running();
    });
}

#[test]
fn a_board_runs_an_onnx_model_with_external_weights() {
    if !has_sshd() {
        return;
    }
    let models = ["webgpu_partial.onnx"];
    let fetch = || drop(Ran::of(&mut quick(&Folder::new(), "host", &models)).exits(0));
    Rig::of(0).after(fetch).run(|_| {
        let folder = Folder::new();
        let board = Board::start(&folder);
        let ran = Ran::of(&mut board.run(&folder, BOARD, &models)).exits(0);
        assert!(pushed(&ran).contains(&"webgpu_partial.onnx_data"));
        assert!(ran.json()[0]["latency_p50_ms"].as_f64() > Some(0.0));
    });
}

#[test]
fn a_dropped_connection_is_made_again_and_a_hang_is_a_timeout() {
    if !has_sshd() {
        return;
    }
    Rig::of(0).with_runtime().run(|_| {
        let folder = Folder::new();
        let board = Board::start(&folder);
        let mut bench = Running::start(board.run(&folder, BOARD, &["conv_f32.tflite"]).args([
            "--sample-time",
            "2",
            "--threads",
            "1",
        ]));
        eventually("the runner is at work", || {
            !processes("bench-runner __runner").is_empty()
        });
        for (connection, _) in processes("@notty") {
            signal(connection, "KILL");
        }
        bench.until("to come back");
        assert_eq!(bench.finish().exits(0).json()[0]["runs"], true);

        let mut run = board.run(&folder, BOARD, &["conv_f32.tflite"]);
        let bench =
            Running::start(run.args(["--sample-time", "3", "--timeout", "1", "--threads", "1"]));
        let report = format!(
            "{}/.cache/bench-lab/work/*/out/launch/report.json",
            folder.path("home").display()
        );
        eventually("the runner is at work", || {
            glob::glob(&report).unwrap().next().is_some()
        });
        signal(processes("bench-runner __runner")[0].0, "STOP");
        assert_eq!(
            bench.finish().exits(1).json()[0]["failure_class"],
            "timeout"
        );
        assert_nothing_is_left_running();
    });
}

#[test]
fn a_phone_is_reached_by_its_servers_address_and_through_a_tunnel() {
    if !has_sshd() {
        return;
    }
    Rig::of(1).with_runtime().run(|_| {
        let folder = Folder::new();
        let board = Board::start(&folder);
        for route in ["adb_server = 'localhost:5037'", "ssh = 'board'"] {
            let mut run = board.run(
                &folder,
                &format!("model = 'Rig Phone 1'\n{route}"),
                &["conv_f32.tflite"],
            );
            // The default server would have no phone.
            let ran = Ran::of(run.env("ANDROID_ADB_SERVER_PORT", "5099")).exits(0);
            assert_eq!(ran.json()[0]["runs"], true);
        }
        eventually("the tunnel has gone", || {
            processes("ExitOnForwardFailure").is_empty()
        });
    });
}
