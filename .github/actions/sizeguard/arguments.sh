# shellcheck shell=bash
# Turn the inputs that `check` and `history record` share into the arrays `options` and `paths`.
# It has to run in bash 3.2, which macOS has.

options=()
paths=()

add_option() { # OPTION LINES: give the option once for each line
    local value
    while read -r value; do
        [[ -z $value ]] || options+=("$1=$value")
    done <<<"${2//$'\r'/}"
}

add_paths() { # LINES: a glob that matches nothing stays, so that sizeguard reports it
    local pattern
    while read -r pattern; do
        if [[ -e $pattern ]]; then
            paths+=("$pattern")
        else
            add_matches "$pattern"
        fi
    done <<<"${1//$'\r'/}"
}

add_matches() {
    local IFS=
    # shellcheck disable=SC2206 # With IFS empty, this expands the glob and splits nothing.
    paths+=($1)
}

add_paths "$INPUT_PATHS"
add_option --budgets "$INPUT_BUDGETS"
add_option --store "$INPUT_STORE"
add_option --label "$INPUT_LABELS"
add_option --measurements "$INPUT_MEASUREMENTS"
