# shellcheck shell=bash
# Fill the folder of the `shrink` input with all that is to be uploaded.

# shellcheck source=/dev/null
source "$GITHUB_ACTION_PATH/arguments.sh"

# shellcheck disable=SC2154
shrink_paths() {
    local path sdist wheels=() sdists=()
    case $shrunk in
    '') return 0 ;;
    true | True | TRUE)
        # A folder named "true" would pass the gate, while the job uploads the unshrunk wheels.
        echo "::error::shrink takes the folder to write to and upload from, as in shrink: wheelhouse"
        return 2
        ;;
    esac
    for path in "${paths[@]}"; do
        if [[ $path == *.tar.gz ]]; then sdists+=("$path"); else wheels+=("$path"); fi
        for sdist in "$path"/*.tar.gz; do
            [[ ! -f $sdist ]] || sdists+=("$sdist")
        done
    done
    "$SIZEGUARD" shrink "--output=$shrunk" "--summary=$GITHUB_STEP_SUMMARY" "${options[@]}" \
        -- "${wheels[@]}" || return
    [[ ${#sdists[@]} == 0 ]] || cp -- "${sdists[@]}" "$shrunk/"
}
