//! The device, its threads and memory, and failures inside libtorch.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tch::Kind;

use crate::error::{Result, refuse};
use crate::train::examples::Examples;
use crate::train::{Device, Method, NetworkRecipe, Precision, Recipe};

/// bfloat16 keeps 8 bits, so it resolves a step that is this part of the largest value.
const RESOLVED: f64 = 1.0 / 64.0;

/// Runs `work` on the chosen device. tch panics when libtorch fails, as when memory runs out.
pub fn on<T>(device: Device, work: impl FnOnce(tch::Device) -> Result<T>) -> Result<T> {
    let count = || tch::Cuda::device_count() as usize;
    let device = match device {
        Device::Auto => tch::Device::cuda_if_available(),
        Device::Cpu => tch::Device::Cpu,
        Device::Cuda(number) if number < count() => tch::Device::Cuda(number),
        Device::Cuda(_) if !tch::utils::has_cudart() => {
            refuse!("CUDA was asked for, but this libtorch was built without it")
        }
        Device::Cuda(number) => {
            refuse!("there is no CUDA device {number}: libtorch finds {}", count())
        }
    };
    tch::set_num_threads(rayon::current_num_threads() as i32);
    keep_freed_memory();
    catch_unwind(AssertUnwindSafe(|| work(device))).unwrap_or_else(|panic| {
        let message =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        let message = message.unwrap_or_default();
        // tch wraps libtorch's message, which goes on with a backtrace.
        let cause = message.split_once("Torch(\"").map_or(message, |(_, cause)| cause);
        Err(crate::Error::Stopped(format!(
            "training failed: {}",
            cause.split("\\n").next().unwrap_or(cause)
        )))
    })
}

/// libtorch takes each tensor from `malloc`. By default glibc returns large blocks to the system
/// when they are freed, and every step then pays for their pages again.
fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code)]
    // SAFETY: `mallopt` only sets the allocator's thresholds, under its own lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_MAX, 0);
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
    }
}

fn has_bfloat16() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::arch::is_x86_feature_detected!("avx512bf16");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// The numbers that the adversary computes in.
pub fn adversary_kind(
    recipe: &Recipe,
    settings: &NetworkRecipe,
    examples: &Examples,
    device: tch::Device,
) -> Kind {
    let pays = || {
        let iterates =
            settings.method.steps() > Some(1) && !matches!(settings.method, Method::Wrm { .. });
        let step = recipe.eps / (examples.x.ncols() as f64).powf(1.0 / recipe.norm.get());
        let resolved = |value: &f32| f64::from(value.abs()) * RESOLVED <= step;
        iterates
            && device == tch::Device::Cpu
            && has_bfloat16()
            && examples.entries().iter().all(resolved)
    };
    match settings.precision {
        Precision::Bfloat16 => Kind::BFloat16,
        Precision::Auto if pays() => Kind::BFloat16,
        _ => Kind::Float,
    }
}
