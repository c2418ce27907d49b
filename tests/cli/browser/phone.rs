//! The path to a phone's browser: real adb and `adb reverse`, with a mock for Android's `am`.
//! Chromium on this computer opens the address that the phone was given.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use super::*;
use crate::support::rig::{Rig, eventually};
use crate::support::running::Running;

/// Replaces a program on all of the rig's phones.
fn mock(name: &str, body: &str) {
    let path = PathBuf::from(std::env::var_os("RIG").unwrap())
        .join("system/bin")
        .join(name);
    let folder = Folder::new();
    let source = folder.write(name, format!("#!/system/bin/sh\n{body}\n"));
    Ran::of(Command::new("install").arg(source).arg(path)).exits(0);
}

#[test]
fn a_phone_reaches_the_page_through_adb_reverse() {
    let Some(browser) = chromium() else { return };
    let install_packages = || {
        let folder = Folder::new();
        Ran::of(&mut in_browser(&folder, "cpu", &["fp16_overflow.tflite"])).exits(0);
    };
    Rig::of(1).after(install_packages).run(|phones| {
let folder = Folder::new();
let phone = phones[0];
        let mut command = in_browser(&folder, "cpu", &["conv_f32.tflite"]);
        command.args(["--device", &phone.serial()]);
        Ran::of(&mut command).exits(3).says("Chrome (com.android.chrome) is not installed");

        mock("dumpsys", "[ $1 != package ] || printf '    versionName=%s\\n' 140.0.7339.51 113.0.5672.136");
        mock("input", "");
        mock("am", "echo \"$*\" >>/mnt/state/am");
        let run = Running::start(&mut command);
        let commands = || std::fs::read_to_string(phone.state("am")).unwrap_or_default();
        eventually("Chrome is started", || commands().contains("index.html"));
        let asked = commands();
        let url = asked.split(' ').find(|word| word.starts_with("http://127.0.0.1:")).unwrap();
        let reverses = || Ran::of(Command::new("adb").args(["reverse", "--list"])).stdout;
        let port = url.split([':', '/']).nth(4).unwrap();
        assert!(reverses().contains(&format!(" tcp:{port} tcp:")), "{}", reverses());
        // The rig ends this process when the test is over.
        #[allow(clippy::zombie_processes)]
        Command::new(&browser)
            .args(["--headless", "--no-sandbox", "--disable-background-networking", url])
            .arg(format!("--user-data-dir={}", PathBuf::from(std::env::var_os("RIG").unwrap()).join("profile").display()))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        run.finish().exits(0);

        let stored = measurement(&folder, "conv_f32.tflite", "cpu");
        let expected = serde_json::json!({"name": "chrome", "version": "140.0.7339.51", "headless": false, "os": "Android"});
        assert_eq!(stored["engine"]["browser"], expected);
        assert!(p50(&stored) > Some(0.0));
        assert!(commands().ends_with("force-stop com.android.chrome\n"));
        assert_eq!(reverses().trim(), "");
    });
}
