# Completion for evalbisect, which itself says what may come next.
function __evalbisect_complete
    set -l typed (commandline --tokenize --current-process --cut-at-cursor)
    set -l word (commandline --current-token --cut-at-cursor)
    set -l lines ($typed[1] complete -- $typed[2..] "$word" 2>/dev/null)
    string join \n -- $lines[2..]
    set -l option (string match --regex -- '^--[^=]*=' "$word")
    set -l path (string replace --regex -- '^--[^=]*=' '' "$word")
    switch "$lines[1]"
        case files
            string join \n -- "$option"(__fish_complete_path "$path")
        case folders
            string join \n -- "$option"(__fish_complete_directories "$path")
    end
end

complete --command evalbisect --no-files --arguments '(__evalbisect_complete)'
