# What tools/demo and tools/test share. Source it with $top set to the checkout.
# shellcheck shell=sh disable=SC2154

venv=$top/.venv
# Build machines often set this. Every start of Tempest would then compile it anew, for seconds.
unset PYTHONDONTWRITEBYTECODE

say() {
    echo "==> $*" >&2
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        # The lab installs its services as root, and must reach the same package index.
        kept=$(env | sed -nE 's/^(UV_[A-Z_]*|SSL_CERT_[A-Z]*|[A-Za-z]*_(proxy|PROXY))=.*/\1/p')
        sudo ${kept:+"--preserve-env=$(echo "$kept" | paste -sd,)"} "$@"
    else
        say "This needs root, for packages and for the lab's namespaces, and there is no sudo."
        exit 2
    fi
}

# The packages of bindep.txt that have no profile, or one of those given. bindep itself cannot
# tell us: a bare machine has no way to install it yet.
packages_for() {
    sed 's/#.*//; s/platform:dpkg//; s/[][]/ /g' "$top/bindep.txt" | awk -v wanted=" $* " '
        NF == 1 { print $1 }
        { for (i = 2; i <= NF; i++) if (index(wanted, " " $i " ")) { print $1; next } }'
}

# Usage: install_packages [PROFILE...]
install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "The lab is built from Debian's packages, and this machine has no apt-get."
        exit 2
    fi
    missing=
    for package in $(packages_for "$@"); do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing="$missing $package"
    done
    if [ -n "$missing" ]; then
        say "Installing with apt-get, and starting or enabling none of their services:$missing"
    elif apt-cache show linux-image-cloud-amd64 >/dev/null 2>&1; then
        return
    else
        say "Updating apt's lists: the guest's kernel is unpacked from a Debian package."
    fi
    # shellcheck disable=SC2086
    as_root "$top/tools/install-packages" $missing >&2
}

# Usage: install_project EXTRA
install_project() {
    stamp=$venv/.installed-$1
    wanted=$(echo "$top" | cat - "$top/setup.cfg" | sha256sum)
    # The test extra holds the others. Installing again would pull the project from under its tests.
    if [ -x "$venv/bin/python" ] && grep -qsxF "$wanted" "$stamp" "$venv/.installed-test"; then
        return
    fi
    say "Installing this checkout and its Python dependencies (the $1 extra) in $venv"
    if ! "$venv/bin/python" -m uv --version >/dev/null 2>&1; then
        "${PYTHON:-/usr/bin/python3}" -m venv "$venv"
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check uv
    fi
    (cd "$top" && "$venv/bin/python" -m uv pip install --quiet --python "$venv" -e ".[$1]")
    echo "$wanted" >"$stamp"
}

# Run a command as root, then hand back what it left in the checkout, such as bytecode.
run_as_root() {
    status=0
    # The command handles Ctrl-C itself.
    trap : INT
    as_root "$@" || status=$?
    if [ "$(id -u)" != 0 ]; then
        sudo chown -Rh --from=root "$(id -u):$(id -g)" "$top"
    fi
    return $status
}
