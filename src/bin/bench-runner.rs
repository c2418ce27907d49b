//! The built-in runner alone: small enough to push, and easy to build for another platform.

bench::supply_pthread_create!();

fn main() {
    bench::runner::serve_if_asked();
    eprintln!("bench-runner is started by `bench run`; it has no use by hand");
    std::process::exit(2);
}
