//! A model by reference, from a hub of our own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use super::{measurements, quick};
use crate::support::{Folder, Ran, model};

#[test]
fn a_model_from_the_hub_runs_and_the_token_is_kept_nowhere() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let hub = format!("http://{}", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let body = std::fs::read(model("conv_f32.tflite")).unwrap();
        write!(
            stream,
            "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n",
            body.len()
        )
        .unwrap();
        stream.write_all(&body).unwrap();
        request.join("\n")
    });
    let folder = Folder::new();
    let run = || {
        let mut run = quick(&folder, "host", &[]);
        run.env("BENCH_CACHE", super::own_cache(&folder))
            .env("HF_ENDPOINT", &hub)
            .env("HF_TOKEN", "hf_secret");
        Ran::of(run.arg("hf://team/repo/net.tflite@v2")).exits(0)
    };
    assert!(!run().says("downloading").stderr.contains("hf_secret"));
    assert!(server.join().unwrap().contains("Bearer hf_secret"));
    assert!(!run().stderr.contains("downloading"));
    let stored = measurements(&folder.path("records")).remove(0);
    assert_eq!(stored["model"]["artifact"], "net.tflite");
    assert!(
        stored["command"]
            .as_str()
            .unwrap()
            .contains("hf://team/repo/net.tflite@v2")
    );
    Ran::of(
        std::process::Command::new("grep")
            .args(["-r", "hf_secret"])
            .arg(folder.path("")),
    )
    .exits(1);
}

#[test]
fn a_page_served_in_place_of_the_model_is_not_kept() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/net.tflite", listener.local_addr().unwrap());
    let net = std::fs::read(model("conv_f32.tflite")).unwrap();
    std::thread::spawn(move || {
        for body in [b"<html>Sign in</html>".to_vec(), net] {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}", body.len());
            write!(stream, "{head}\r\n\r\n").unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    let folder = Folder::new();
    let plan = || {
        let mut plan = folder.command();
        plan.env("BENCH_CACHE", folder.path("cache"));
        Ran::of(plan.args(["plan", &address]))
    };
    plan().exits(2).says(&format!("{address} gave no model"));
    plan().exits(0).says("net on cpu");
}
