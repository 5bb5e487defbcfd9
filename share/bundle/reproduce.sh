#!/usr/bin/env bash
# ./reproduce.sh BASE_TOOLKIT CANDIDATE_TOOLKIT
#
# Builds both sides, prints what ptxas says of the kernel, and runs them alternately if the result was
# measured on a GPU. The arguments are the folders that hold bin/nvcc. REPORT.md names the versions
# and any further variables; settings.sh has the commands.
set -euo pipefail
[[ $# == 2 && -x $1/bin/nvcc && -x $2/bin/nvcc ]] || { sed -n '2,6s/^# \?//p' "$0" >&2 && exit 2; }
declare -A root=([base]=$(cd "$1" && pwd) [candidate]=$(cd "$2" && pwd))
declare -A toolkit ptxas libraries host_compiler sets_cxx environment driver kernel flags ptxas_options source build
# The key is SIDE/FILE for a call that compiles FILE, and SIDE/ for any other call.
declare -A arch_flags=()
declare name arch run jit own_compilers check
declare -a outputs
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=/dev/null
. "$here/settings.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# given SIDE AXIS DESCRIPTION: prints the path in the variable SIDE_AXIS, such as BASE_PTXAS.
given() {
  local variable=${1^^}_$2
  echo "${!variable:?"set it to the path of $3"}"
}

libraries_of() { printf '%s:' "$1"/targets/*/lib "$1/lib64" "$1/extras/CUPTI/lib64"; }

# replace_archs SIDE ARGUMENT...: sets the array "arguments" to nvcc's arguments, with the arch options
# that the reported build used in place of the project's. Options files are expanded.
# shellcheck disable=SC2317,SC2329 # The nvcc script below calls it.
replace_archs() {
  local side=$1 options=${arch_flags[$1/]-} argument words
  shift
  arguments=()
  while (($#)); do
    argument=$1
    shift
    case $argument in
      -arch | -code | -gencode | --gpu-architecture | --gpu-code | --generate-code) shift ;;
      -arch=* | -code=* | -gencode=* | --gpu-architecture=* | --gpu-code=* | --generate-code=*) ;;
      -optf=* | --options-file=*) set -- -optf "${argument#*=}" "$@" ;;
      -optf | --options-file)
        IFS=, read -ra words <<<"$1"
        mapfile -d '' words < <(awk 1 "${words[@]}" | tr -d '\r' | xargs -r printf '%s\0')
        set -- "${words[@]}" "${@:2}"
        ;;
      *)
        arguments+=("$argument")
        [[ ! -f $argument ]] || options=${arch_flags[$side/${argument##*/}]-$options}
        ;;
    esac
  done
  read -ra words <<<"$options"
  arguments+=("${words[@]}")
}

use_own_caches() {
  export TRITON_CACHE_DIR=$1/triton TORCHINDUCTOR_CACHE_DIR=$1/inductor TORCH_EXTENSIONS_DIR=$1/extensions
  export CUPY_CACHE_DIR=$1/cupy JAX_COMPILATION_CACHE_DIR=$1/jax JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=0
  export TRITON_CACHE_AUTOTUNING=1
}

# use_jit_compilers SIDE LIBRARY_TOOLKIT: gives the side's ptxas and NVRTC to the frameworks.
use_jit_compilers() {
  local nvrtc
  CUDA_ROOT=${root[$1]}
  [[ -z ${ptxas[$1]} ]] || CUDA_ROOT=$(given "$1" PTXAS "toolkit ${ptxas[$1]}")
  export CUDA_ROOT TRITON_PTXAS_PATH=$CUDA_ROOT/bin/ptxas TRITON_PTXAS_BLACKWELL_PATH=$CUDA_ROOT/bin/ptxas
  export XLA_FLAGS='--xla_gpu_enable_libnvptxcompiler=false --xla_gpu_enable_libnvjitlink=false'
  export PYTORCH_NVCC=$CUDACXX
  [[ -z ${ptxas_options[$1]} ]] || export PTXAS_OPTIONS=${ptxas_options[$1]}
  nvrtc=$(find -L "$2" -maxdepth 4 -name 'libnvrtc.so.??' -print -quit 2>/dev/null) || true
  [[ -z $nvrtc ]] || export LD_PRELOAD=$nvrtc
}

# Puts an nvcc on PATH that has the side's arch and flags in place of the project's archs.
enter() {
  local side=$1 compiler=${root[$1]} library_toolkit=${root[$1]} extra=${flags[$1]} cxx link
  mkdir -p "$work/$side/bin"
  if [[ -n ${ptxas[$side]} ]]; then
    compiler=$work/$side/mixed
    [[ -d $compiler ]] ||
      "$here/mix-toolkits" "${root[$side]}" "$(given "$side" PTXAS "toolkit ${ptxas[$side]}")" "$compiler"
  fi
  [[ -z ${libraries[$side]} ]] || library_toolkit=$(given "$side" LIBRARIES "toolkit ${libraries[$side]}")
  if [[ -n ${host_compiler[$side]} ]]; then
    cxx=$(given "$side" HOST_COMPILER "g++ ${host_compiler[$side]}")
    cxx=$(command -v "$cxx")
    extra+=" -ccbin=$(printf %q "$cxx")"
  fi
  if [[ -n ${sets_cxx[$side]} ]]; then
    export CXX=$cxx CUDAHOSTCXX=$cxx CC=${cxx%g++*}gcc${cxx##*g++}
    for link in g++ c++; do ln -sf "$CXX" "$work/$side/bin/$link"; done
    for link in gcc cc; do ln -sf "$CC" "$work/$side/bin/$link"; done
  fi
  cat >"$work/$side/bin/nvcc" <<EOF
#!/usr/bin/env bash
$(declare -p arch_flags)
$(declare -f replace_archs)
replace_archs $side "\$@"
exec $(printf %q "$compiler/bin/nvcc") "\${arguments[@]}" $extra -Xptxas=-v 2> >(tee -a $(printf %q "$work/$side/ptxas.log") >&2)
EOF
  chmod +x "$work/$side/bin/nvcc"
  [[ -z ${environment[$side]} ]] || PATH=$(given "$side" ENVIRONMENT "environment ${environment[$side]}")/bin:$PATH
  [[ -z $jit ]] || use_own_caches "$work/$side/cache"
  if [[ -z $own_compilers || -z $run ]]; then
    export PATH=$work/$side/bin:$compiler/mixed:$compiler/bin:$PATH CUDACXX=$work/$side/bin/nvcc CUDAARCHS=${arch#sm_}
    export CUDA_HOME=${root[$side]} CUDA_PATH=${root[$side]} CUDAToolkit_ROOT=${root[$side]}
    if [[ -n $jit ]]; then
      use_jit_compilers "$side" "$library_toolkit"
    else
      LD_LIBRARY_PATH=$(libraries_of "$library_toolkit")${LD_LIBRARY_PATH:-}
    fi
  fi
  LD_LIBRARY_PATH=${LD_LIBRARY_PATH:-}
  [[ -z ${driver[$side]} ]] || LD_LIBRARY_PATH=$(given "$side" DRIVER "driver ${driver[$side]}'s libcuda"):$LD_LIBRARY_PATH
  export LD_LIBRARY_PATH
  cd "$work/$side/source"
}

build_side() {
  local side=$1
  mkdir -p "$work/$side/source"
  echo "== $side: $("${root[$side]}/bin/nvcc" --version | grep -o 'V[0-9.]*$'), reported with V${toolkit[$side]}"
  [[ -z ${source[$side]} ]] || cp -r "$here/${source[$side]}/." "$work/$side/source"
  enter "$side"
  if ! bash -ec "${build[$side]}" "$here" >"$work/$side/build.log" 2>&1; then
    echo "It does not build:"
    grep -v '^ptxas info\|bytes stack frame' "$work/$side/build.log" | tail -n 20
    return
  fi
  touch "$work/$side/built"
  [[ -z ${kernel[$side]} ]] || grep -s -A3 "entry function '${kernel[$side]}'" "$work/$side/ptxas.log" | tail -n 2 || true
}

# Compiles timer.cc with the first toolkit that has CUPTI.
build_timer() {
  local place header library
  for place in "${CUPTI_TOOLKIT:-${root[candidate]}}" "${root[base]}" /usr/local/cuda; do
    header=$(find -L "$place" -maxdepth 4 -name cupti.h -print -quit 2>/dev/null) || true
    library=$(find -L "$place" -maxdepth 4 -name libcupti.so -print -quit 2>/dev/null) || true
    [[ -n $header && -n $library ]] || continue
    g++ -O2 -shared -fPIC "$here/timer.cc" -o "$work/timer.so" -I"${header%/*}" -I"$place/include" \
      "$library" -Wl,-rpath,"${library%/*}"
    return
  done
  echo "Timing takes CUPTI; set CUPTI_TOOLKIT to a toolkit that has it." >&2 && exit 2
}

# Appends the kernel's mean time in one process, in nanoseconds, to the side's "times".
run_side() {
  local side=$1 status=0 file
  enter "$side"
  rm -f "$work/trace"
  CUDA_INJECTION64_PATH=$work/timer.so TIMER_FILE=$work/trace bash -c "$run" >"$work/output" 2>&1 || status=$?
  touch "$work/trace"
  if ((status != 0)) || grep -q '^failed' "$work/trace" || { [[ -n $check ]] && ! grep -qP -- "$check" "$work/output"; }; then
    echo "== $side fails, with exit status $status:"
    grep '^failed' "$work/trace" | sort -u || true
    tail -n 10 "$work/output"
    rm "$work/$side/built"
    return
  fi
  cp "$work/output" "$here/$side-output.txt"
  for file in "${outputs[@]}"; do
    [[ -z $file ]] || cp -- "$file" "$here/$side-${file//\//-}"
  done
  # A line of the trace is "kernel NAME LAUNCHES NANOSECONDS". With no kernel named, all are summed.
  awk -v kernel="${kernel[$side]}" '$1 == "kernel" && (kernel == "" || $2 ~ "^" kernel "$") { count += $3; sum += $4 }
    END { if (count > 0) printf "%.1f\n", kernel == "" ? sum : sum / count }' "$work/trace" >>"$work/$side/times"
}

# Prints the median of a side's times, converted from nanoseconds to microseconds.
median() { sort -n "$work/$1/times" | awk '{ all[NR] = $1 } END { print (all[int((NR + 1) / 2)] + all[int(NR / 2) + 1]) / 2000 }'; }

(build_side base)
(build_side candidate)
[[ -n $run && -e $work/base/built && -e $work/candidate/built ]] || exit 0
build_timer
# The first process compiles, and may launch an autotuner's trials.
for side in ${jit:+base candidate}; do
  (run_side "$side")
  rm -f "$work/$side/times"
done
for ((round = 0; round < ${ROUNDS:-6}; ++round)); do
  for side in $( ((round % 2 == 0)) && echo base candidate || echo candidate base); do
    [[ ! -e $work/$side/built ]] || (run_side "$side")
  done
done
[[ -e $work/base/built && -e $work/candidate/built ]] || exit 0
echo "== Both sides ran; what they printed is in base-output.txt and candidate-output.txt."
for file in "${outputs[@]}"; do
  file=${file:-output.txt}
  file=${file//\//-}
  echo "== The benchmark checks base-$file against candidate-$file:"
  (cd "$here" && cmp "base-$file" "candidate-$file" && echo "they are equal") || true
done
[[ -s $work/base/times && -s $work/candidate/times ]] || { echo "No launch of $name was timed." && exit 1; }
NAME=$name awk -v base="$(median base)" -v candidate="$(median candidate)" 'BEGIN {
  printf "%s: %.1f us -> %.1f us, %+.1f%%\n", ENVIRON["NAME"], base, candidate, 100 * (candidate / base - 1) }'
