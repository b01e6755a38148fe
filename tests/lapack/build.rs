//! Links the system's LAPACK.

fn main() {
    let apple = std::env::var("CARGO_CFG_TARGET_VENDOR").is_ok_and(|vendor| vendor == "apple");
    for argument in if apple { ["-framework", "Accelerate"] } else { ["-llapack", "-lblas"] } {
        println!("cargo::rustc-link-arg-tests={argument}");
    }
}
