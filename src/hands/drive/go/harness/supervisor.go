// Takes the packages in the plan in turn, and has worker processes call their functions.
//
// It is compiled in the project's module, so it uses nothing that is newer than Go 1.13.
package main

import (
	"io/ioutil"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A worker's share of the plan: its turn, its first attempt and the end of its attempts.
const shareVariable = "CALLS_SHARE"

// The status of a worker that no function has ended.
const completed = 77

// How long a function has before the next one starts beside it.
const headStart = 20 * time.Millisecond

type call struct {
	number        int
	readsSettings bool
	keys          []string
}

type attempt struct {
	call  *call
	texts []string
}

type turn struct {
	isLong   bool
	calls    []*call
	attempts []attempt
}

type span struct{ from, to int }

var (
	settings    = map[string]string{}
	ciVariables [][]string
	turns       []*turn
	patience    time.Duration
	program     = os.Args[0]
)

func main() {
	readPlan()
	if share := strings.Fields(os.Getenv(shareVariable)); len(share) == 3 {
		os.Unsetenv(shareVariable)
		work(turns[number(share[0])], span{number(share[1]), number(share[2])})
		os.Exit(completed)
	}
	for at := range turns {
		announce(at)
		// Code may look at CI's variables only when it is called.
		var both sync.WaitGroup
		for _, variables := range [][]string{os.Environ(), withCiToggled()} {
			both.Add(1)
			go func(variables []string) {
				defer both.Done()
				supervise(at, variables)
			}(variables)
		}
		both.Wait()
	}
	announce(len(turns))
}

func number(text string) int {
	parsed, _ := strconv.Atoi(text)
	return parsed
}

func readPlan() {
	text, _ := ioutil.ReadFile(program + ".plan")
	var current *turn
	for _, line := range strings.Split(strings.TrimSpace(string(text)), "\n") {
		fields := strings.Split(line, "\t")
		switch fields[0] {
		case "ci":
			ciVariables = append(ciVariables, fields[1:])
		case "turn":
			current = &turn{isLong: fields[1] == "long"}
			turns = append(turns, current)
		case "call":
			current.calls = append(current.calls, &call{number(fields[1]), fields[2] == "true", fields[3:]})
		case "try":
			current.attempts = append(current.attempts, attempt{current.calls[len(current.calls)-1], fields[1:]})
		default:
			settings[fields[0]] = fields[1]
		}
	}
	patience = time.Duration(number(settings["patience"])) * time.Millisecond
}

func announce(at int) {
	os.Open(settings["turns"] + strconv.Itoa(at))
}

func withCiToggled() []string {
	isCi := map[string]bool{}
	var variables []string
	for _, variable := range ciVariables {
		isCi[variable[0]] = true
		if os.Getenv("GITHUB_ACTIONS") == "" {
			variables = append(variables, variable[0]+"="+variable[1])
		}
	}
	for _, variable := range os.Environ() {
		if !isCi[strings.SplitN(variable, "=", 2)[0]] {
			variables = append(variables, variable)
		}
	}
	return variables
}

// A worker that a function ends takes the calls that are under way with it, so both halves of its share run again.
func supervise(at int, variables []string) {
	deadline := time.Now().Add(patience * 2 / 5)
	if turns[at].isLong {
		deadline = time.Now().Add(patience * 4 / 5)
	}
	// A package without calls gets a worker too, so that what it does as it starts falls into its own turn.
	queue := []span{{0, len(turns[at].attempts)}}
	for ; len(queue) > 0 && time.Now().Before(deadline); queue = queue[1:] {
		share := queue[0]
		if !runWorker(at, share, variables, deadline) && share.to-share.from > 1 {
			middle := (share.from + share.to) / 2
			queue = append(queue, span{share.from, middle}, span{middle, share.to})
		}
	}
}

func runWorker(at int, share span, variables []string, deadline time.Time) bool {
	nothing, _ := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	defer nothing.Close()
	place := strconv.Itoa(at) + " " + strconv.Itoa(share.from) + " " + strconv.Itoa(share.to)
	worker, err := os.StartProcess(program, []string{program}, &os.ProcAttr{
		Env:   append([]string{shareVariable + "=" + place}, variables...),
		Files: []*os.File{nothing, nothing, nothing},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		return false
	}
	timer := time.AfterFunc(time.Until(deadline), func() { syscall.Kill(-worker.Pid, syscall.SIGKILL) })
	defer timer.Stop()
	state, err := worker.Wait()
	return err == nil && state.ExitCode() == completed
}

func work(turn *turn, share span) {
	called, _ := os.OpenFile(settings["called"], os.O_WRONLY|os.O_APPEND, 0)
	learnMakers(turn.calls)
	atRest := runtime.NumGoroutine()
	running := make(chan struct{}, len(turn.attempts))
	for from := share.from; from < share.to; {
		to := from
		for to < share.to && turn.attempts[to].call == turn.attempts[from].call {
			to++
		}
		done := make(chan struct{})
		running <- struct{}{}
		go func(attempts []attempt) {
			defer func() { <-running; close(done) }()
			if try(attempts[0], 0) {
				called.WriteString(strconv.Itoa(attempts[0].call.number) + "\n")
			}
			// The first comes again, since the variant decides the truth values and the makers.
			for at := range attempts {
				try(attempts[(at+1)%len(attempts)], at+1)
			}
		}(turn.attempts[from:to])
		select {
		case <-done:
		case <-time.After(headStart):
		}
		from = to
	}
	// Many goroutines never end, so they are waited for longer only while they may be sending something.
	for began := time.Now(); runtime.NumGoroutine() > atRest; time.Sleep(10 * time.Millisecond) {
		limit := patience / 40
		if len(running) > 0 || hasSocket() {
			limit = patience / 8
		}
		if time.Since(began) > limit {
			break
		}
	}
}

func hasSocket() bool {
	descriptors, _ := ioutil.ReadDir("/proc/self/fd")
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink("/proc/self/fd/" + descriptor.Name()); strings.HasPrefix(target, "socket:") {
			return true
		}
	}
	return false
}
