# shellcheck shell=bash
# Sourced by the scripts that run system programs.

missing=()
# need PACKAGE PROGRAM [PATH...]: asks for Debian's PACKAGE unless PROGRAM is on the PATH or at one of the paths.
need() {
  local package=$1 candidate
  shift
  for candidate in "$@"; do
    if command -v "$candidate" >/dev/null; then return; fi
  done
  missing+=("$package")
}

# Installs what need asked for on Debian, and names it elsewhere.
install_missing() {
  if ((${#missing[@]} == 0)); then return; fi
  update_apt "${missing[*]}"
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# unpack PACKAGE FILE FOLDER: puts one file of Debian's PACKAGE in FOLDER, and installs nothing.
unpack() {
  local download
  update_apt "$1"
  download=$(mktemp -d)
  (cd "$download" && apt-get download -qq "$1" && dpkg-deb --fsys-tarfile ./*.deb | tar -x "$2")
  mkdir -p "$3"
  mv "$download/$2" "$3/"
  rm -r "$download"
}

as_root=(env DEBIAN_FRONTEND=noninteractive)
if ((EUID != 0)); then as_root=(sudo "${as_root[@]}"); fi

# update_apt PACKAGES: refreshes apt's lists or, where there is no apt, stops and names what is needed.
update_apt() {
  if ! command -v apt-get >/dev/null; then
    echo "Install these, put their programs on the PATH, and run this again: $1" >&2
    exit 1
  fi
  "${as_root[@]}" apt-get update -qq
}
