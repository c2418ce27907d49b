//! Downloads from scripted servers on loopback.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::thread::JoinHandle;

use sha2::{Digest, Sha256};

use super::*;

/// Gives each connection the next answer, and in the end returns the requests.
fn serve(answers: Vec<String>) -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let answer = move |answer: String| {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        stream.write_all(answer.as_bytes()).unwrap();
        request.join("\n")
    };
    let server = std::thread::spawn(move || answers.into_iter().map(answer).collect());
    (address, server)
}

fn answer(status: u16, headers: &str, length: usize, body: &str) -> String {
    format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n{body}"
    )
}

/// The rest of a file of `total` bytes.
fn rest(headers: &str, total: usize, body: &str) -> String {
    let range = format!("bytes {}-{}/{total}", total - body.len(), total - 1);
    let headers = format!("{headers}content-range: {range}\r\n");
    answer(206, &headers, body.len(), body)
}

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

fn get(hub: &str, root: &Path, pinned: Option<&str>) -> Result<String, DownloadError> {
    let hub = Hub {
        endpoint: hub.into(),
        token: Some("hf_secret".into()),
    };
    let path = Download::new("hf://a/b/m.tflite@v1", hub, root, &Cancel::default())?
        .complete(pinned, &mut |_, _| ())?;
    assert!(path.ends_with("m.tflite"));
    Ok(fs::read_to_string(path)?)
}

#[test]
fn a_cut_download_goes_on_and_only_the_hub_sees_the_token() {
    let (storage, storage_requests) = serve(vec![
        answer(200, "etag: \"1\"\r\n", 10, "0123"),
        rest("etag: \"1\"\r\n", 10, "456789"),
    ]);
    let whole = sha256("0123456789");
    let headers = format!("location: {storage}/blob\r\nx-linked-etag: \"{whole}\"\r\n");
    let redirect = answer(302, &headers, 0, "");
    let (hub, hub_requests) = serve(vec![
        answer(307, "location: /renamed\r\n", 0, ""),
        redirect.clone(),
        redirect,
    ]);
    let root = tempfile::tempdir().unwrap();
    assert_eq!(get(&hub, root.path(), None).unwrap(), "0123456789");

    let [to_hub, to_storage] = [hub_requests, storage_requests].map(|all| all.join().unwrap());
    assert!(to_hub[0].starts_with("GET /a/b/resolve/v1/m.tflite "));
    assert!(to_hub.iter().all(|sent| sent.contains("Bearer hf_secret")));
    assert!(!to_storage.concat().contains("hf_secret"));
    assert!(to_storage[1].contains("range: bytes=4-"));
    // Both servers have gone.
    let cached = get(&hub, root.path(), Some(&whole.to_uppercase()));
    assert_eq!(cached.unwrap(), "0123456789");
}

#[test]
fn parts_of_two_versions_are_never_joined() {
    let (hub, _) = serve(vec![
        answer(200, "etag: \"1\"\r\n", 6, "old"),
        rest("etag: \"2\"\r\n", 6, "NEW"),
        answer(200, "etag: \"2\"\r\n", 6, "newNEW"),
    ]);
    let root = tempfile::tempdir().unwrap();
    assert_eq!(get(&hub, root.path(), None).unwrap(), "newNEW");
}

#[test]
fn a_server_that_names_no_version_is_resumed_only_under_a_pin() {
    for (pinned, second) in [
        (Some(sha256("abcd")), rest("", 4, "cd")),
        (None, answer(200, "", 4, "abcd")),
    ] {
        let (hub, requests) = serve(vec![answer(200, "", 4, "ab"), second]);
        let root = tempfile::tempdir().unwrap();
        assert_eq!(get(&hub, root.path(), pinned.as_deref()).unwrap(), "abcd");
        let was_resumed = requests.join().unwrap()[1].contains("range:");
        assert_eq!(was_resumed, pinned.is_some());
    }
}

#[test]
fn wrong_content_is_refused_and_not_kept() {
    let announced = format!("x-linked-etag: \"{}\"\r\n", sha256("right"));
    let (hub, _) = serve(vec![
        answer(200, "", 5, "wrong"),
        answer(200, &announced, 5, "wrong"),
        answer(401, "", 0, ""),
    ]);
    let root = tempfile::tempdir().unwrap();
    for pinned in [Some(sha256("right")), None] {
        let error = get(&hub, root.path(), pinned.as_deref()).unwrap_err();
        assert!(
            matches!(error, DownloadError::WrongHash { found, .. } if found == sha256("wrong"))
        );
    }
    let refusal = get(&hub, root.path(), None).unwrap_err().to_string();
    assert!(refusal.contains("HF_TOKEN") && !refusal.contains("hf_secret"));
}

#[test]
fn a_rate_limit_is_waited_out_unless_that_takes_too_long() {
    let limited = |wait: &str| answer(429, &format!("retry-after: {wait}\r\n"), 0, "");
    let root = tempfile::tempdir().unwrap();
    let (hub, _) = serve(vec![limited("1"), answer(200, "", 2, "ok")]);
    let began = std::time::Instant::now();
    assert_eq!(get(&hub, root.path(), None).unwrap(), "ok");
    assert!(began.elapsed() >= Duration::from_secs(1));

    for wait in ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"] {
        let (hub, _) = serve(vec![limited(wait)]);
        let root = tempfile::tempdir().unwrap();
        let error = anyhow::Error::from(get(&hub, root.path(), None).unwrap_err());
        assert!(
            format!("{error:#}").contains("asks for a wait of"),
            "{error:#}"
        );
    }
}
