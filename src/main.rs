bench::supply_pthread_create!();

fn main() -> std::process::ExitCode {
    bench::runner::serve_if_asked();
    bench::cli::main()
}
