# shellcheck shell=bash
# Let git use a checkout that belongs to another user, as it does in a `container:` job.
# actions/checkout trusts it only while it runs. Before 2.38 git takes safe.directory from no
# variable, so this step gets a global configuration of its own, which includes the user's.

trust_workspace() {
    local file
    file=$(mktemp "${RUNNER_TEMP//\\//}/sizeguard-git.XXXXXX")
    if [[ -n ${GIT_CONFIG_GLOBAL-} ]]; then
        git config --file "$file" --add include.path "$GIT_CONFIG_GLOBAL"
    else
        git config --file "$file" --add include.path "${XDG_CONFIG_HOME:-$HOME/.config}/git/config"
        git config --file "$file" --add include.path "$HOME/.gitconfig"
    fi
    git config --file "$file" --add safe.directory "$(pwd -P)"
    export GIT_CONFIG_GLOBAL=$file
}

if [[ -e .git ]] && command -v git >/dev/null && ! git rev-parse --git-dir >/dev/null 2>&1; then
    trust_workspace
fi
