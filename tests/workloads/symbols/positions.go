// Prints what Go's own runtime knows of its code. Each line has an address, counted from the start
// of the program's image, and then the frames there as function@file:line, innermost first.
package main

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"runtime"
)

func imageStart() (start uintptr) {
	maps, _ := os.ReadFile("/proc/self/maps")
	fmt.Sscanf(regexp.MustCompile(`.* /`).FindString(string(maps)), "%x", &start)
	return start
}

func main() {
	start := imageStart()
	for pc := reflect.ValueOf(main).Pointer(); runtime.FuncForPC(pc) != nil; pc -= 1004 {
		fmt.Print(pc - start)
		// Frames takes return addresses. Since Go 1.23 it adds the callers of an inlined function, if
		// another address follows.
		frames := runtime.CallersFrames([]uintptr{pc + 1, 0})
		for more := true; more; {
			var frame runtime.Frame
			frame, more = frames.Next()
			fmt.Printf("\t%s@%s:%d", frame.Function, frame.File, frame.Line)
		}
		fmt.Println()
	}
}
