//! Drives headless Firefox through Marionette, its own protocol of JSON messages on a loopback port.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::browser::{Window, find_program};

/// Firefox chooses a free port, looks up no host, and prefers the dark scheme.
const PREFERENCES: &str = r#"user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.connectivity-service.enabled", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("layout.css.prefers-color-scheme.content-override", 0);
"#;
const PATIENCE: Duration = Duration::from_secs(180);

/// Ends Firefox when it is dropped.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

pub struct Firefox {
    stream: BufReader<TcpStream>,
    _process: Process,
    _profile: tempfile::TempDir,
}

impl Firefox {
    /// Without Firefox on the path it says so and gives nothing, but under CI it fails.
    pub fn start() -> Option<Self> {
        let (program, profile) = (find_program(&["firefox-esr", "firefox"])?, tempfile::tempdir().unwrap());
        std::fs::write(profile.path().join("user.js"), PREFERENCES).unwrap();
        let mut command = Command::new(program);
        command.args(["--headless", "--marionette", "--no-remote", "--profile"]).arg(profile.path());
        command.env("HOME", profile.path()).stdout(Stdio::null()).stderr(Stdio::null());
        let (process, start) = (Process(command.spawn().unwrap()), Instant::now());
        let port: u16 = loop {
            let text = std::fs::read_to_string(profile.path().join("MarionetteActivePort"));
            if let Ok(port) = text.unwrap_or_default().trim().parse() {
                break port;
            }
            assert!(start.elapsed() < PATIENCE, "Firefox does not start");
            std::thread::sleep(Duration::from_millis(100));
        };
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut firefox = Self { stream: BufReader::new(stream), _process: process, _profile: profile };
        assert_eq!(firefox.receive()["marionetteProtocol"], 3);
        firefox.call("WebDriver:NewSession", json!({}));
        Some(firefox)
    }

    /// A message is its length, a colon and JSON.
    fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        self.stream.read_until(b':', &mut length).expect("Firefox answers");
        let length = String::from_utf8(length).unwrap().trim_end_matches(':').parse().unwrap();
        serde_json::from_reader((&mut self.stream).take(length)).unwrap()
    }

    fn call(&mut self, command: &str, parameters: Value) -> Value {
        let message = json!([0, 1, command, parameters]).to_string();
        self.stream.get_mut().write_all(format!("{}:{message}", message.len()).as_bytes()).unwrap();
        let mut answer = self.receive();
        assert!(answer[2].is_null(), "{message}: {answer}");
        answer[3].take()
    }
}

impl Window for Firefox {
    /// Firefox has a least width of window, which is some 500 pixels.
    fn open(&mut self, file: &Path, width: u32) {
        self.call("WebDriver:SetWindowRect", json!({"width": width, "height": 900}));
        self.call("WebDriver:Navigate", json!({"url": format!("file://{}", file.display())}));
    }

    fn evaluate(&mut self, script: &str) -> Value {
        let script = json!({"script": format!("return ({script})"), "args": []});
        self.call("WebDriver:ExecuteScript", script)["value"].take()
    }

    fn press(&mut self, [x, y]: [f64; 2]) {
        let actions = json!([
            {"type": "pointerMove", "x": x.round(), "y": y.round(), "duration": 0},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
        ]);
        self.call(
            "WebDriver:PerformActions",
            json!({"actions": [{"type": "pointer", "id": "mouse", "actions": actions}]}),
        );
    }
}
