// Package namespace makes network namespaces that have no name in the file system, and go with their last user.
package namespace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"github.com/vishvananda/netns"

	"github.com/perpod/perpod/test/lab/programs"
)

// Network is a network namespace.
type Network struct{ handle netns.NsHandle }

// New returns a namespace that has only a loopback interface, which is down.
func New() (*Network, error) {
	n := &Network{}
	return n, onBorrowedThread(func() (err error) {
		n.handle, err = netns.New()
		return err
	})
}

// Close gives up our hold on the namespace.
func (n *Network) Close() error { return n.handle.Close() }

// Path names the namespace to ip(8).
func (n *Network) Path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), int(n.handle)) }

// Do calls f in the namespace. Sockets and processes that f starts stay there; goroutines do not.
func (n *Network) Do(f func() error) error {
	return onBorrowedThread(func() error {
		if err := netns.Set(n.handle); err != nil {
			return err
		}
		return f()
	})
}

// onBorrowedThread lets f change the thread's network, and then puts it back.
func onBorrowedThread(f func() error) error {
	runtime.LockOSThread()
	home, err := netns.Get()
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer home.Close()
	err = f()
	if stuck := netns.Set(home); stuck != nil {
		return errors.Join(err, stuck) // The thread stays locked, and ends with its goroutine.
	}
	runtime.UnlockOSThread()
	return err
}

// Start starts a command in the namespace. It is killed if this process dies.
func (n *Network) Start(command *exec.Cmd) error {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return n.Do(command.Start)
}

// Output runs a command in the namespace, and returns its standard output.
func (n *Network) Output(command *exec.Cmd) (output string, err error) {
	err = n.Do(func() error {
		output, err = programs.Output(command)
		return err
	})
	return output, err
}

// IP runs commands of ip(8), one a line.
func (n *Network) IP(ctx context.Context, commands string) (string, error) {
	command := programs.Command(ctx, "ip", "-batch", "-")
	command.Stdin = strings.NewReader(commands + "\n")
	return n.Output(command)
}

// Sysctl changes a setting under /proc/sys/net.
func (n *Network) Sysctl(name, value string) error {
	return n.Do(func() error { return os.WriteFile("/proc/sys/net/"+name, []byte(value), 0o644) })
}

// Relay listens on a TCP address in the namespace until the context ends,
// and joins each connection to the address outside, in this process's own network.
func (n *Network) Relay(ctx context.Context, inside, outside string) error {
	var listener net.Listener
	err := n.Do(func() (err error) {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", inside)
		return err
	})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go join(ctx, conn, outside)
		}
	}()
	return nil
}

// join copies both ways until either side closes. The client notices a failure, and tries again.
func join(ctx context.Context, client net.Conn, address string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}
