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
    local pattern before
    while read -r pattern; do
        [[ -n $pattern ]] || continue
        before=${#paths[@]}
        [[ -e $pattern ]] || add_matches "" "$pattern"
        [[ ${#paths[@]} -gt $before ]] || paths+=("$pattern")
    done <<<"${1//$'\r'/}"
}

# With IFS empty, an unquoted pattern is expanded and never split.
# shellcheck disable=SC2231
add_matches() { # FOLDER/ PATTERN: bash 3.2 has no globstar, so `**` is followed here
    local IFS='' match
    case $2 in
    '**') add_matches "$1" '*' ;; # sizeguard looks into the folders that it is given
    '**/'*) add_at_any_depth "$1" "${2#'**/'}" ;;
    '**'*) add_at_any_depth "$1" "${2#'*'}" ;;
    *'/**'*)
        for match in "$1"${2%%'/**'*}/; do
            [[ ! -d $match ]] || add_matches "$match" "**${2#*'/**'}"
        done
        ;;
    *)
        for match in "$1"$2; do
            if [[ -e $match || -L $match ]]; then paths+=("$match"); fi
        done
        ;;
    esac
}

add_at_any_depth() { # FOLDER/ PATTERN ANCESTOR...
    local folder=$1 pattern=$2 other
    shift 2
    for other in "$@"; do
        [[ ! $folder -ef $other ]] || return 0 # a link back up
    done
    add_matches "$folder" "$pattern"
    # Hidden folders count: delocate puts libraries in .dylibs.
    for other in "$folder"*/ "$folder".[!.]*/; do
        if [[ -d $other && /$other != */.git/ ]]; then
            add_at_any_depth "$other" "$pattern" "${folder:-.}" "$@"
        fi
    done
}

add_path_option() { # OPTION LINES: give the option once for each match
    local path paths=() # add_paths fills this array, and not the global one
    add_paths "$2"
    for path in "${paths[@]}"; do
        options+=("$1=$path")
    done
}

add_paths "$INPUT_PATHS"
add_path_option --debug-file "$INPUT_DEBUG_FILES"
add_option --budgets "$INPUT_BUDGETS"
add_option --store "$INPUT_STORE"
add_option --label "$INPUT_LABELS"
add_option --measurements "$INPUT_MEASUREMENTS"

case ${INPUT_SHRINK-} in
false | False | FALSE) shrunk= ;;
*) shrunk=${INPUT_SHRINK-} ;;
esac

take_shrunk_wheels() { # in place of the given ones, which lend them their names
    local path given=("${paths[@]}")
    paths=()
    for path in "${given[@]}"; do
        if [[ -d $path ]]; then
            add_matches "${path%/}/" '**/*.whl'
        elif [[ $path == *.whl ]]; then
            paths+=("$path")
        fi
    done
    for path in "${paths[@]}"; do
        options+=("--debug-file=$path")
    done
    paths=("$shrunk")
}

choose_what_counts() {
    local place extras=${INPUT_EXTRAS-}
    # Any value but false asks for it, so that a misspelling does not loosen the gate.
    [[ ${INPUT_WITH_DEPS:-false} == [Ff]alse ]] || options+=(--with-deps)
    [[ ${INPUT_WHOLE:-false} == [Ff]alse ]] || options+=(--whole)
    [[ -n $extras ]] || return 0
    for place in "${!paths[@]}"; do
        paths[place]+="[${extras//[$'\r\n']/,}]"
    done
}
