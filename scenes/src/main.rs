//! The `throng` command.

fn main() -> std::process::ExitCode {
    throng_scenes::cli::main(&throng_scenes::Catalog::builtin())
}
