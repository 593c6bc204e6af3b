// Ten goroutines each call `parse` ten times. It pauses, so goroutines change threads, and it needs more
// stack each time. Each goroutine's last call panics. With an argument the program first says that
// it is ready, and waits for a line.
package main

import (
	"fmt"
	"os"
	"time"
)

type Order struct {
	customer string
	count    int32
}

//go:noinline
func (order *Order) Total(code string, rate float64, price int) (sum int, label string) {
	return price*int(order.count) + int(rate), code[:2]
}

//go:noinline
func grow(depth int) byte {
	var room [256]byte
	if depth > 0 {
		room[depth%256] = grow(depth - 1)
	}
	return room[(depth+1)%256]
}

//go:noinline
func parse(n int) int {
	var room [4096]byte // more than a new goroutine has, so the first call starts twice
	room[n] = grow(40 * n)
	if n == 9 {
		panic("the last")
	}
	time.Sleep(200 * time.Microsecond)
	return n + int(room[n+1])
}

func main() {
	if len(os.Args) > 1 {
		fmt.Println("ready")
		fmt.Scanln()
	}
	panics := make(chan bool)
	for i := 0; i < 10; i++ {
		go func() {
			defer func() { panics <- recover() != nil }()
			for n := 0; n < 10; n++ {
				parse(n)
			}
		}()
	}
	caught := 0
	for i := 0; i < 10; i++ {
		if <-panics {
			caught++
		}
	}
	(&Order{"Ada", 3}).Total("XYZ-1-and-more"[:caught-7], 0.5, 250)
	fmt.Println("caught", caught)
}
