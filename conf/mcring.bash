# Completion for mcring and mcringctl. Commands and flags come from --help, so they fit any version.
# shellcheck shell=bash

_mcring_complete() {
    local current=$2 previous=$3 help words value
    COMPREPLY=()
    if [[ ${1##*/} != mcringctl ]]; then
        help=$("$1" --help 2>/dev/null)
    elif ((COMP_CWORD > 1)); then
        help=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null)
    else
        words="$("$1" --help 2>/dev/null | awk '/^  [a-z]/ { print $1 }') --help --version"
    fi

    # Readline makes three words of --flag=value.
    [[ $current == = ]] && current=
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    value=$(awk -v flag="$previous" '/^ +-/ {
        name = $1 ~ /,$/ ? 2 : 1
        if (($name == flag || $1 == flag ",") && $(name + 1) ~ /^[A-Z][A-Z:,|]*$/) print $(name + 1)
    }' <<<"$help")

    case $value in
    FILE | PATH) compopt -o default ;;
    DIR) compopt -o dirnames ;;
    ?*) ;;
    *)
        if [[ $current == -* || $help == "Usage: mcring "* ]]; then
            words+=" $(awk '/^ +-/ { print $1 ~ /,$/ ? $2 : $1 }' <<<"$help")"
        elif [[ $help ]]; then
            compopt -o default
        fi
        mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
        ;;
    esac
}

complete -F _mcring_complete mcring mcringctl
