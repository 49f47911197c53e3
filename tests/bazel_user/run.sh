#!/usr/bin/env bash
# usage: run.sh BAZEL [STARTUP_FLAG...]
# Builds and runs the README's example in another workspace, which gets this one through
# git_repository and has none of its flags. Start it with ./dev test-bazel.
set -euo pipefail
cd "$(dirname "$0")/../.."

work=$(mktemp -d)
bazel=("$@" --batch --nohome_rc "--output_base=$work/output")
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT

# A repository of the files as they are, committed or not.
mkdir "$work/pmcsdk" "$work/user"
git ls-files -z --cached --others --exclude-standard |
    tar --create --null --ignore-failed-read --files-from=- | tar --extract --directory "$work/pmcsdk"
cp samples/first.c "$work/user"
cd "$work/pmcsdk"
git init --quiet --initial-branch=main
git add --all
git -c user.name=test -c user.email=test@localhost commit --quiet --message=test

# Both files are those of the manual.
block() {
    sed -n "/^# $1\$/,/^\`\`\`/p" docs/install.md | sed "\$d; s|URL|file://$work/pmcsdk|; s|COMMIT|$(git rev-parse HEAD)|"
}
block WORKSPACE >../user/WORKSPACE
block BUILD >../user/BUILD

# Any workspace would download these. This test needs no network, so it borrows the stand-ins.
flags=()
while read -r name folder; do
    flags+=("--override_repository=$name=$work/pmcsdk/tools/bazel/stand_ins/$folder")
done < <(sed -n 's/^ *("\(.*\)", "\(.*\)"),$/\1 \2/p' WORKSPACE)

cd ../user
version=$("$1" --version) # Debian's has none
[[ $version != bazel\ [6-9]* ]] || flags+=(--noenable_bzlmod)
"${bazel[@]}" build --noshow_progress --nosandbox_debug --experimental_repository_disable_download "${flags[@]}" \
    //:first @pmcsdk//:pmcsdk_http
bazel-bin/first 2>report.txt
grep -E '^count +300 .* main$' report.txt
echo "Another workspace built and ran the example ($version)"
