//! Getting Google's runtime, and building the runner.

use crate::support::{Folder, Ran, model};

/// `bench` with a cache of its own, and `python3` standing for pip.
fn offline(folder: &Folder, pip: &str, args: &[&str]) -> Ran {
    folder.write_program("bin/python3", pip);
    let path = format!(
        "{}:{}",
        folder.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    Ran::of(
        folder
            .command()
            .env("BENCH_CACHE", folder.path("cache"))
            .env("PATH", path)
            .env_remove("ANDROID_NDK_HOME")
            .args(args),
    )
}

const NO_NETWORK: &str = "echo 'ERROR: no route' >&2; exit 1";

#[test]
fn a_local_library_serves_offline_and_says_its_own_version() {
    let library = Folder::new()
        .bench(&["runtime", "fetch", "--runtime-version", "0.16.0"])
        .exits(0)
        .stdout;
    let folder = Folder::new();
    let model = model("conv_f32.tflite");
    let run = |flags: &[&str]| {
        let usual = ["--accelerator", "cpu", "--repeats", "1", "--json"];
        let args = [&["run", &model][..], &usual, flags].concat();
        offline(&folder, NO_NETWORK, &args)
    };
    run(&[]).exits(3).says("no route").says("bench runtime add");
    assert!(!folder.path("records").exists());

    let cells = run(&["--runtime", library.trim()]).exits(0).json();
    assert!(
        cells[0]["env"]["runtime_version"]
            .as_str()
            .unwrap()
            .starts_with("0.16.0")
    );
    run(&["--runtime", library.trim(), "--runtime-version", "0.18.1"])
        .exits(2)
        .says("is runtime 0.16.0");

    folder.write(
        "cache/runtimes/0.16.0/linux-x86_64/liblitert-lm.so",
        "damaged",
    );
    run(&["--runtime-version", "0.16.0"])
        .exits(3)
        .says("cannot fetch");
}

#[test]
fn a_wheel_with_another_sha256_is_refused() {
    let pip = r#"for last; do :; done; echo forged > "$last/litert_lm_api.whl""#;
    offline(&Folder::new(), pip, &["runtime", "fetch"])
        .exits(3)
        .says("pinned sha256");
}

#[test]
fn an_android_build_can_use_an_ndk_and_is_paired_with_the_android_wheel() {
    let folder = Folder::new();
    let build = |flags: &[&str]| {
        offline(
            &folder,
            r#"echo "$@" >&2; exit 1"#,
            &[&["runtime", "build", "--target", "android"], flags].concat(),
        )
    };
    folder.write_program("bin/rustc", "echo /no/such/folder");
    build(&[])
        .exits(2)
        .says("rustup target add aarch64-linux-android");
    folder.write_program("bin/rustc", "echo /");
    build(&["--ndk", "."])
        .exits(2)
        .says("aarch64-linux-android24-clang");

    // No NDK can be had in a test, so this cargo only notes its arguments.
    folder.write(
        "ndk/toolchains/llvm/prebuilt/linux-x86_64/bin/aarch64-linux-android24-clang",
        "",
    );
    let cargo =
        r#"out=target/aarch64-linux-android/release; mkdir -p $out; echo "$@" >$out/bench-runner"#;
    folder.write_program("bin/cargo", cargo);
    build(&["--ndk", "ndk"])
        .exits(3)
        .says("--platform=android_23_arm64_v8a");
    let mut files = walkdir::WalkDir::new(folder.path("cache/runners"))
        .into_iter()
        .flatten();
    let kept = files
        .find(|entry| entry.path().ends_with("android-arm64/bench-runner"))
        .unwrap();
    let arguments = std::fs::read_to_string(kept.path()).unwrap();
    for expected in ["bin/aarch64-linux-android24-clang", "max-page-size=16384"] {
        assert!(arguments.contains(expected), "{arguments}");
    }
}

#[test]
fn completions_know_the_flags() {
    Folder::new()
        .bench(&["completions", "bash"])
        .exits(0)
        .says("--prefill-tokens");
}
