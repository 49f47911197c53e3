# shellcheck shell=bash
# What the tests of a new user's builds share. They run from the checkout's root.

work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT

# Makes $work/pmcsdk a repository of the files as they are, committed or not.
make_repository() {
    mkdir "$work/pmcsdk" "$work/user"
    git ls-files -z --cached --others --exclude-standard |
        tar --create --null --ignore-failed-read --files-from=- | tar --extract --directory "$work/pmcsdk"
    cp samples/first.c "$work/user"
    git -C "$work/pmcsdk" init --quiet --initial-branch=main
    git -C "$work/pmcsdk" add --all
    git -C "$work/pmcsdk" -c user.name=test -c user.email=test@localhost commit --quiet --message=test
}

# usage: from_manual FILE   Writes the user's file as docs/install.md gives it.
from_manual() {
    sed -n "/^# $1\$/,/^\`\`\`/p" docs/install.md |
        sed "\$d; s|URL|file://$work/pmcsdk|; s|COMMIT|$(git -C "$work/pmcsdk" rev-parse HEAD)|" >"$work/user/$1"
}

# usage: check_example COMMAND...   It is the README's example.
check_example() {
    "$@" 2>"$work/report.txt"
    grep -E '^count +300 .* main$' "$work/report.txt" || { cat "$work/report.txt" && false; }
}
