#!/usr/bin/env bash
# Joins the page's sources, and prints them gzipped as the C array of page.h. Needs only coreutils
# and gzip.
# usage: embed.sh PAGE.html FILE.css... FILE.js...
set -euo pipefail
export LC_ALL=C

# Drops indentation, lines of comment, and imports: the modules become one, and share its scope.
squeeze() {
    local line until=
    while read -r line; do
        case $until$line in
        '' | //*) continue ;;
        /\**\*/?*) ;; # a cast, with code after it
        /\**) until='*/' ;;
        'import '*) until=';' ;;
        esac
        [ -n "$until" ] || printf '%s\n' "$line"
        [[ $line != *"$until" ]] || until=
    done
}

# As a Content-Security-Policy names it.
hash_of() {
    printf sha256-
    printf %s "$1" | sha256sum | cut -d' ' -f1 | tr a-f A-F | basenc --base16 --decode | base64
}

page=$1 styles=() scripts=()
for file in "${@:2}"; do
    if [[ $file = *.css ]]; then styles+=("$file"); else scripts+=("$file"); fi
done
style=$(cat "${styles[@]}" | squeeze)
script=$(cat "${scripts[@]}" | squeeze)

print_page() {
    local line
    while read -r line; do
        line=${line/@STYLE_HASH@/$1}
        case $line in
        @STYLE@) printf '<style>%s</style>\n' "$style" ;;
        @SCRIPT@) printf '<script type="module">%s</script>\n' "$script" ;;
        *) printf '%s\n' "${line/@SCRIPT_HASH@/$2}" ;;
        esac
    done <"$page"
}

style_hash=$(hash_of "$style")
script_hash=$(hash_of "$script")

# Numbers, because C promises no string longer than 4095 bytes.
echo '#include "src/export/html/page.h"'
echo 'const unsigned char pmcsdk_html_page[] = {'
print_page "$style_hash" "$script_hash" | gzip -9n |
    od -An -v -tu1 | tr -s ' ' , | cut -c2- | paste -d, - /dev/null
echo '};'
echo 'const size_t pmcsdk_html_page_bytes = sizeof pmcsdk_html_page;'
