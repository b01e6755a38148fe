//! With the feature `torch`, lets each binary find libtorch at run time and keep its CUDA library.
//!
//! Linker arguments do not reach other packages. One that uses the feature names this file as its own
//! build script, and depends on `torch-sys` too.

use std::env;

fn main() {
    println!("cargo::rerun-if-env-changed=DEP_TCH_LIBTORCH_LIB");
    let Ok(folder) = env::var("DEP_TCH_LIBTORCH_LIB") else { return };
    if env::var_os("CARGO_CFG_UNIX").is_some() {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
    // libtorch_cuda only registers itself when it is loaded, so the linker sees no use of it.
    if std::path::Path::new(&folder).join("libtorch_cuda.so").exists() {
        println!("cargo::rustc-link-arg=-Wl,--no-as-needed,-ltorch_cuda,--as-needed");
    }
}
