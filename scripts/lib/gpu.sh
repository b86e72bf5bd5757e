# shellcheck shell=bash
# Finds out whether this machine can run the CUDA back end. Needs common.sh.

# Prints the architectures of the GPUs that nvcc and the driver can serve, as CMake names them.
# If there is a GPU that they cannot serve, says why.
usable_gpu_architectures() {
  local gpus cuda oldest_driver codes capability driver name architectures=()
  gpus=$(nvidia-smi --query-gpu=compute_cap,driver_version,name --format=csv,noheader 2>&1) || {
    ! have nvidia-smi || say "Building without CUDA: nvidia-smi says: ${gpus%%$'\n'*}"
    return 0
  }
  if ! have nvcc; then
    say "Building without CUDA: there is a GPU, but no nvcc. Install the CUDA toolkit, or put" \
      "micromamba, mamba or conda on the PATH."
    return 0
  fi
  cuda=$(nvcc --version | sed -n 's/.*release \([0-9]*\).*/\1/p')
  if ((cuda < 12)); then
    say "Building without CUDA: nvcc is from CUDA $cuda, and 12 or later is needed."
    return 0
  fi
  oldest_driver=$((cuda == 12 ? 525 : 580))
  codes=$(nvcc --list-gpu-code)
  while IFS=', ' read -r capability driver name; do
    [[ $capability == [0-9]*.[0-9] ]] || continue
    if ((${driver%%.*} < oldest_driver)); then
      say "Not building for the $name: its driver is $driver, and CUDA $cuda needs" \
        "$oldest_driver or later."
    elif ! grep -qx "sm_${capability/./}" <<<"$codes"; then
      say "Not building for the $name: CUDA $cuda does not support compute capability $capability."
    else
      architectures+=("${capability/./}-real")
    fi
  done < <(sort -u <<<"$gpus")
  printf '%s\n' "${architectures[@]}" | sort -un | paste -sd ';'
}
