// Package starter runs the subject if that is a program. Only what it does counts, and not how it ends.
package starter

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"
)

func init() {
	if kind, _ := tool("list", "-f", "{{.Name}}").Output(); string(kind) != "main\n" {
		return
	}
	program := filepath.Join(os.TempDir(), "program")
	if output, err := tool("build", "-o", program).CombinedOutput(); err != nil {
		panic(string(output))
	}
	limit, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_ = exec.CommandContext(limit, program, "--help").Run()
}

// tool is a go command for the subject, in the project that requires it.
func tool(arguments ...string) *exec.Cmd {
	_, file, _, _ := runtime.Caller(0)
	command := exec.Command("go", append(arguments, "-mod=mod", subject)...)
	command.Dir = filepath.Dir(filepath.Dir(file))
	return command
}
