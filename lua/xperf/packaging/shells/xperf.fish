function __xperf_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l lines ($words[1] --complete $words[2..] "$typed" 2>/dev/null)
    set -l head (string split -m 1 ' ' -- "$lines[1]")
    set -l rest (string sub -s (math (string length -- "$head[2]") + 1) -- "$typed")
    string join \n -- $lines[2..]
    switch $head[1]
        case file
            string join \n -- "$head[2]"(__fish_complete_path "$rest")
        case folder
            string join \n -- "$head[2]"(__fish_complete_directories "$rest")
        case program
            __fish_complete_command
    end
end
complete -c xperf -f -a '(__xperf_complete)'
