package lab

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Exit is the end of a container's process.
type Exit struct {
	Pod, ContainerID string
	Code             int
	At               time.Time
	// Log is the path of what the container printed. It stays there after the pod has gone.
	Log string
}

// containerEvent is what containerd says of a task.
type containerEvent struct {
	ContainerID string    `json:"container_id"`
	ProcessID   string    `json:"id"`
	ExitStatus  int       `json:"exit_status"`
	ExitedAt    time.Time `json:"exited_at"`
}

// FollowExits reports each container of a namespace that ends on the node, until the context ends.
// It listens to containerd, so it misses none while the API server is away, and none whose pod is deleted at once.
func (h *Host) FollowExits(ctx context.Context, namespace string, report func(Exit)) error {
	command := h.ctrCommand(ctx, "events")
	output, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	running := map[string]Exit{}
	adopt := func(id string) {
		if container, ours := h.describe(id, namespace); ours {
			running[id] = container
		}
	}
	tasks, err := os.ReadDir(h.tasksDir())
	for _, task := range tasks {
		adopt(task.Name())
	}

	for lines := bufio.NewScanner(output); lines.Scan(); {
		// A line is the time, containerd's namespace, the topic, and the event as JSON.
		heading, body, _ := strings.Cut(lines.Text(), " {")
		var event containerEvent
		if !strings.Contains(heading, " /tasks/") || json.Unmarshal([]byte("{"+body), &event) != nil {
			continue
		}
		exit, ours := running[event.ContainerID]
		switch {
		case strings.HasSuffix(heading, "/create"):
			adopt(event.ContainerID)
		case strings.HasSuffix(heading, "/exit") && ours && event.ProcessID == event.ContainerID:
			exit.Code, exit.At = event.ExitStatus, event.ExitedAt
			report(exit)
		}
	}
	if ended := command.Wait(); ctx.Err() == nil {
		return errors.Join(err, fmt.Errorf("the events of containerd on %s ended: %w", h.Name, ended))
	}
	return err
}

func (h *Host) tasksDir() string { return h.lab.Path(h.Name, tasksPath) }

// describe finds a running container's pod, and keeps its log from the kubelet's removal. Sandboxes are left out.
func (h *Host) describe(id, namespace string) (_ Exit, inNamespace bool) {
	var bundle struct {
		Annotations struct {
			Namespace string `json:"io.kubernetes.cri.sandbox-namespace"`
			Pod       string `json:"io.kubernetes.cri.sandbox-name"`
			Container string `json:"io.kubernetes.cri.container-name"`
		}
	}
	config, err := os.ReadFile(filepath.Join(h.tasksDir(), id, "config.json"))
	if err != nil || json.Unmarshal(config, &bundle) != nil {
		return Exit{}, false
	}
	names := bundle.Annotations
	if names.Namespace != namespace || names.Container == "" {
		return Exit{}, false
	}
	container := Exit{Pod: names.Pod, ContainerID: id, Log: h.lab.Path(h.Name, "log", id+".container")}
	// Each start of a container has a log of its own, named after the number of restarts.
	logs, _ := filepath.Glob(h.lab.Path(h.Name, "log", "pods", namespace+"_"+names.Pod+"_*", names.Container, "*.log"))
	if len(logs) > 0 {
		latest := slices.MaxFunc(logs, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
		_ = os.Link(latest, container.Log) // Whoever reads the log learns of a failure.
	}
	return container, true
}
