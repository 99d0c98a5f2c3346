# Installs the project's tools, with no root. Sourced by ./dev.
#
# Environments live outside the checkout, in folders named after the hash of the file that describes
# them: every clone shares them, and editing the file makes a fresh one.

cache=${INGOT_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ingot-dev}

micromamba_url=https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0/micromamba-linux-64
micromamba_sha256=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3

fail() {
  echo "dev: $*" >&2
  exit 1
}

# Prints the path of a conda package manager, fetching micromamba if the machine has none.
package_manager() {
  type -P micromamba || type -P mamba || type -P conda && return
  local fetched=$cache/micromamba-${micromamba_sha256:0:12}
  if [[ ! -x $fetched ]]; then
    curl --fail --location --silent --show-error --output "$fetched.$$" "$micromamba_url" ||
      fail "cannot fetch micromamba; install micromamba, mamba or conda and try again"
    if ! sha256sum --check --status <<<"$micromamba_sha256  $fetched.$$"; then
      rm -f "$fetched.$$"
      fail "$micromamba_url does not have the expected checksum"
    fi
    chmod +x "$fetched.$$"
    mv "$fetched.$$" "$fetched"
  fi
  echo "$fetched"
}

create_conda_environment() {
  local manager
  manager=$(package_manager)
  "$manager" env create --yes --prefix "$2" --file "$1"
}

create_conda_environment_without_dependencies() {
  local manager packages
  manager=$(package_manager)
  mapfile -t packages < <(sed -n 's/^  - \(.*=.*\)/\1/p' "$1")
  "$manager" create --yes --no-deps --channel conda-forge --prefix "$2" "${packages[@]}"
}

create_folder_for_each_python() {
  local manager version
  manager=$(package_manager)
  for version in $(sed -n 's/^  - python=//p' "$1"); do
    "$manager" create --yes --no-deps --channel conda-forge --prefix "$2/$version" "python=$version"
  done
}

create_virtual_environment() {
  "$CONDA_PREFIX/bin/python" -m venv "$2"
  "$2/bin/pip" install --quiet --requirement "$1"
}

# A virtual environment that installs only what the one in $PEERS lacks, or has in another version.
create_layer_over_peers() {
  local packages
  "$CONDA_PREFIX/bin/python" -m venv "$2"
  packages=$(cd "$2" && echo lib/python3.*/site-packages)
  echo "$PEERS/$packages" >"$2/$packages/peers.pth"
  "$2/bin/pip" install --quiet --no-warn-conflicts --requirement "$1"
}

# provide NAME FILE CREATE: prints the folder of the environment that FILE describes, after running
# `CREATE FILE FOLDER` if it is not there yet.
provide() {
  local folder
  folder=$cache/$1-$(grep -vE '^\s*(#|$)' "$2" | sha256sum | cut -c1-12)
  if [[ ! -e $folder/.complete ]]; then
    mkdir -p "$cache"
    (
      flock 9
      if [[ ! -e $folder/.complete ]]; then
        echo "dev: installing $2 into $folder (once)"
        rm -rf "$folder"
        "$3" "$2" "$folder"
        touch "$folder/.complete"
      fi
    ) >&2 9>"$folder.lock"
  fi
  echo "$folder"
}

activate() {
  [[ $(uname -sm) == "Linux x86_64" ]] || fail "Ingot builds on x86-64 Linux, not on $(uname -sm)"
  CONDA_PREFIX=$(provide build environment.yml create_conda_environment)
  CUDA_PREFIX=$(provide cuda environment-cuda.yml create_conda_environment_without_dependencies)
  export CONDA_PREFIX CUDA_PREFIX
  export PATH=$CONDA_PREFIX/bin:$PATH CC=$CONDA_PREFIX/bin/clang JAVA_HOME=$CONDA_PREFIX/lib/jvm
  export PYTHONNOUSERSITE=1 PYTHONPATH=$PWD/dist/python
}
