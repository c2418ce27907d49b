//! Headless Chromium, driven over its debugging pipe.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{self, Folder};

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync \
    --disable-component-extensions-with-background-pages --disable-default-apps \
    --disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,PreloadTopChromeWebUI \
    --disable-back-forward-cache --window-size=1280,800";

/// A browser with one tab.
pub struct Chromium {
    process: Child,
    commands: ChildStdin,
    messages: BufReader<ChildStdout>,
    session: Value,
    sent: u64,
    loads: u64,
    /// Console messages, exceptions, failed loads and requests that leave the disk.
    pub complaints: Vec<Value>,
    _profile: Folder,
}

impl Chromium {
    /// `None`, and a skipped test, where there is no browser on the path or in `$CHROMIUM`.
    pub fn start() -> Option<Self> {
        let known = ["chromium", "chromium-browser", "google-chrome"].map(String::from);
        let mut names = std::env::var("CHROMIUM").into_iter().chain(known);
        let answers = |name: &String| {
            Command::new(name)
                .arg("--version")
                .output()
                .is_ok_and(|out| out.status.success())
        };
        let Some(program) = names.find(answers) else {
            support::skip("Chromium is not installed");
            return None;
        };
        let profile = Folder::new();
        let is_root = profile.path("").metadata().unwrap().uid() == 0;
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$@" 3<&0 4>&1 <&- >&2"#, "sh", &program])
            .args(FLAGS.split_whitespace())
            .arg(format!(
                "--user-data-dir={}",
                profile.path("profile").display()
            ))
            .args(is_root.then_some("--no-sandbox"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut browser = Self {
            commands: process.stdin.take().unwrap(),
            messages: BufReader::new(process.stdout.take().unwrap()),
            process,
            session: json!(""),
            sent: 0,
            loads: 0,
            complaints: Vec::new(),
            _profile: profile,
        };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = browser.call(
            "Target.attachToTarget",
            json!({"targetId": tab["targetId"], "flatten": true}),
        );
        browser.session = attached["sessionId"].clone();
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        Some(browser)
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.sent += 1;
        let command =
            json!({"id": self.sent, "sessionId": self.session, "method": method, "params": params});
        self.commands
            .write_all(format!("{command}\0").as_bytes())
            .unwrap();
        loop {
            let message = self.receive();
            if message["id"] == self.sent {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].clone();
            }
        }
    }

    fn receive(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.messages.read_until(0, &mut bytes).unwrap();
        assert_eq!(bytes.pop(), Some(0), "Chromium ended");
        let message: Value = serde_json::from_slice(&bytes).unwrap();
        let requested = message["params"]["request"]["url"].as_str();
        let is_remote =
            requested.is_some_and(|url| !url.starts_with("file:") && !url.starts_with("data:"));
        match message["method"].as_str().unwrap_or_default() {
            "Page.loadEventFired" => self.loads += 1,
            "Runtime.consoleAPICalled"
            | "Runtime.exceptionThrown"
            | "Log.entryAdded"
            | "Network.loadingFailed" => {
                self.complaints.push(message.clone());
            }
            _ if is_remote => self.complaints.push(message.clone()),
            _ => {}
        }
        message
    }

    fn until_loaded(&mut self, act: impl FnOnce(&mut Self)) {
        let before = self.loads;
        act(self);
        while self.loads == before {
            self.receive();
        }
    }

    pub fn open(&mut self, url: &str) {
        self.until_loaded(|browser| drop(browser.call("Page.navigate", json!({"url": url}))));
    }

    /// Follows the first link that `selector` finds.
    pub fn follow(&mut self, selector: &str) {
        self.until_loaded(|browser| browser.click(selector));
    }

    /// Presses Back, to return from another page.
    pub fn back_to_page(&mut self) {
        // The script must have answered before its page goes away.
        self.until_loaded(|browser| drop(browser.eval("setTimeout(() => history.back(), 50)")));
    }

    /// Presses Back, to return to an earlier view of this page.
    pub fn back_to_view(&mut self) {
        self.eval(
            "new Promise(done => { addEventListener('popstate', () => done(), {once: true}); history.back() })",
        );
    }

    /// What a reader sees of the first element that `selector` finds, on one line.
    pub fn text(&mut self, selector: &str) -> String {
        let text = self.eval(&format!("document.querySelector({selector:?}).innerText"));
        Vec::from_iter(text.as_str().unwrap().split_whitespace()).join(" ")
    }

    /// Opens a page of the site in the folder's `reports`.
    pub fn visit(&mut self, folder: &Folder, page: &str) {
        self.open(&format!(
            "file://{}/{page}",
            folder.path("reports").display()
        ));
    }

    /// Makes the window a phone's screen, 390 by 844 pixels.
    pub fn become_phone(&mut self) {
        let phone = json!({"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": true});
        self.call("Emulation.setDeviceMetricsOverride", phone);
    }

    /// Clicks the first element that `selector` finds.
    pub fn click(&mut self, selector: &str) {
        self.eval(&format!("document.querySelector({selector:?}).click()"));
    }

    /// Presses Tab, or Shift+Tab to go backwards.
    pub fn tab(&mut self, backwards: bool) {
        let shift = if backwards { 8 } else { 0 };
        let key = json!({"type": "keyDown", "key": "Tab", "windowsVirtualKeyCode": 9, "modifiers": shift});
        self.call("Input.dispatchKeyEvent", key);
    }

    /// Types into a field, as a keyboard would.
    pub fn type_into(&mut self, name: &str, text: &str) {
        self.eval(&format!("document.getElementsByName({name:?})[0].focus()"));
        self.call("Input.insertText", json!({"text": text}));
    }

    /// Sets a field of the form.
    pub fn choose(&mut self, name: &str, value: &str) {
        self.eval(&format!(
            "{{ const [field] = document.getElementsByName({name:?}); field.value = {value:?};
            field.dispatchEvent(new Event('input', {{bubbles: true}})) }}"
        ));
    }

    /// The text of each visible element that `selector` finds.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({selector:?})]");
        let texts = self.eval(&format!(
            "{all}.filter(e => e.checkVisibility()).map(e => e.textContent.trim())"
        ));
        serde_json::from_value(texts).unwrap()
    }

    pub fn eval(&mut self, script: &str) -> Value {
        let reply = self.call(
            "Runtime.evaluate",
            json!({"expression": script, "returnByValue": true, "awaitPromise": true}),
        );
        assert!(reply["exceptionDetails"].is_null(), "{script}: {reply}");
        reply["result"]["value"].clone()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        self.commands
            .write_all(b"{\"id\":0,\"method\":\"Browser.close\"}\0")
            .ok();
        std::io::copy(&mut self.messages, &mut std::io::sink()).ok();
        self.process.wait().ok();
    }
}
