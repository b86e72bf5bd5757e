# shellcheck shell=bash
# Installs packages, from conda-forge or the distribution. Needs common.sh.

# announce MESSAGE PACKAGE...
announce() {
  say "$1:"
  fold -sw 92 <<<"${*:2}" | sed 's/^/    /' >&2
}

# Prints the first conda tool on the PATH, and fails if there is none.
conda_tool() {
  local tool
  for tool in micromamba mamba conda; do
    type -P "$tool" && return
  done
  return 1
}

# conda_environment FILE: prints the folder of the environment that FILE describes, having created
# it if need be. The folder is named after the file's content, so all checkouts share it, and an
# edit of the file never changes an environment under a build that uses it. What is listed under
# `- pip:` comes from PyPI.
conda_environment() {
  local file=$1 content prefix tool packages wheels
  content=$(sed -e 's/ *#.*//' -e '/^$/d' "$ROOT/$file")
  prefix=$CACHE_DIR/envs/$(sed -n 's/^name: //p' <<<"$content")-$(sha256sum <<<"$content" | cut -c-12)
  mkdir -p "$CACHE_DIR/envs"
  (
    flock 9
    [[ ! -e $prefix/.complete ]] || exit 0
    tool=$(conda_tool) || die "$file needs micromamba, mamba or conda on the PATH"
    mapfile -t packages < <(sed -n '/^dependencies:/,${/- pip:/d;s/^  - //p}' <<<"$content")
    mapfile -t wheels < <(sed -n 's/^    \+- //p' <<<"$content")
    announce "Installing $file from conda-forge into $prefix" "${packages[@]}"
    rm -rf "$prefix" # What an interrupted installation left.
    # By name rather than by file: only so do all three tools leave out the user's other channels.
    quietly "$tool" create --yes --prefix "$prefix" --override-channels --channel conda-forge \
      "${packages[@]}" || die "could not install $file"
    if ((${#wheels[@]} > 0)); then
      announce "Adding from PyPI" "${wheels[@]}"
      quietly "$prefix/bin/python3" -m pip install "${wheels[@]}" || die "could not install $file"
    fi
    touch "$prefix/.complete"
  ) 9>"$CACHE_DIR/envs/install.lock" # One for all, as they share the tool's package cache.
  realpath "$prefix"
}

# Activates an environment as all three conda tools would, but without the compiler settings of the
# calling shell, which may belong to another environment.
activate_environment() {
  local hook
  unset CC CXX CUDACXX CUDAHOSTCXX CFLAGS CPPFLAGS CXXFLAGS LDFLAGS NVCC_PREPEND_FLAGS \
    CMAKE_PREFIX_PATH CPATH LIBRARY_PATH PKG_CONFIG_PATH
  export CONDA_PREFIX=$1 PATH=$1/bin:$PATH
  set +eu # The hooks are not written for strict mode.
  for hook in "$1"/etc/conda/activate.d/*.sh; do
    # shellcheck source=/dev/null
    source "$hook" >/dev/null
  done
  set -eu
}

# apt_install PACKAGE...: installs those that are missing.
apt_install() {
  if ! have apt-get || ! have dpkg-query; then
    die "only Debian's and Ubuntu's packages can be installed for you. Put micromamba, mamba or" \
      "conda on the PATH; or install your distribution's equivalents of these packages and set" \
      "WARPSTRING_TOOLCHAIN=none: $*"
  fi
  local installed package missing=() sudo=()
  installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n')
  for package; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    have sudo || die "there is no sudo. As root, run: apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  announce "Installing with ${sudo[*]:+sudo }apt-get" "${missing[@]}"
  # One unreachable source fails the update, yet the others may hold all that is needed.
  quietly "${sudo[@]}" apt-get update || true
  quietly "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install --yes --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}" ||
    die "could not install the packages, which are those of Debian 12 and Ubuntu 24.04." \
      "On another system, put micromamba, mamba or conda on the PATH"
}

# apt_unpack PACKAGE: prints a folder that holds the package's files, and installs the libraries that
# it links. Unlike an installation, this makes no user and starts no service.
apt_unpack() {
  local package=$1 folder=$CACHE_DIR/debs/$1 libraries
  mkdir -p "$CACHE_DIR/debs"
  (
    flock 9
    [[ ! -e $folder/depends ]] || exit 0
    have apt-get || die "Debian's or Ubuntu's package $package is needed"
    say "Unpacking $package into $folder"
    rm -rf "$folder" && mkdir "$folder" && cd "$folder" || exit
    if ! apt-get download "$package" &>/dev/null; then
      ((EUID != 0)) || quietly apt-get update || true
      quietly apt-get download "$package" || die "could not download $package; try apt-get update"
    fi
    dpkg-deb --extract ./*.deb .
    dpkg-deb --field ./*.deb Depends >fields
    rm ./*.deb
    mv fields depends
  ) 9>"$folder.lock"
  mapfile -t libraries < <(grep -oP '(^|, )\Klib(?!js)[^ ,]+' "$folder/depends")
  apt_install "${libraries[@]}"
  echo "$folder"
}
