package upgrade

import (
	"fmt"
	"slices"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/perpod/perpod/api/v1alpha1"
)

// addressWatch compares the cluster with what the release left.
// It follows every change of a Service, so it also catches an address that goes and comes back.
type addressWatch struct {
	ledger map[string]ledgerEntry

	mu    sync.Mutex
	moves []string
}

// ledgerEntry is what must not change of an AddressAllocation.
type ledgerEntry struct {
	UID     types.UID
	Holders []string
}

func (c *cluster) watchAddresses() *addressWatch {
	ctx, services := c.t.Context(), c.Clientset.CoreV1().Services(Namespace)
	list, err := services.List(ctx, metav1.ListOptions{})
	require.NoError(c.t, err)
	before := map[string][]string{}
	for _, service := range list.Items {
		before[service.Name] = ingressIPs(&service)
	}
	changes, err := services.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	require.NoError(c.t, err)
	w := &addressWatch{ledger: c.readLedger()}
	go w.follow(changes, before)
	return w
}

func (w *addressWatch) follow(changes watch.Interface, before map[string][]string) {
	for change := range changes.ResultChan() {
		service, ok := change.Object.(*corev1.Service)
		if !ok {
			break
		}
		ips, existed := before[service.Name]
		if existed && change.Type == watch.Deleted {
			w.note(service.Name + " was deleted")
		} else if existed && !slices.Equal(ips, ingressIPs(service)) {
			w.note(fmt.Sprintf("%s went from %v to %v", service.Name, ips, ingressIPs(service)))
		}
	}
	w.note("the watch has ended, so a move would go unseen")
}

func (w *addressWatch) note(move string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.moves = append(w.moves, move)
}

func (c *cluster) assertUnmoved(w *addressWatch) {
	c.t.Helper()
	assert.Equal(c.t, w.ledger, c.readLedger())
	w.mu.Lock()
	defer w.mu.Unlock()
	assert.Empty(c.t, w.moves)
}

// readLedger names a stamped holder by its member, which stays the same while its Service comes and goes.
func (c *cluster) readLedger() map[string]ledgerEntry {
	var allocations v1alpha1.AddressAllocationList
	require.NoError(c.t, c.API.List(c.t.Context(), &allocations))
	ledger := map[string]ledgerEntry{}
	for _, allocation := range allocations.Items {
		entry := ledgerEntry{UID: allocation.UID}
		for _, holder := range allocation.Spec.Holders {
			name := holder.Service
			if holder.PerPodService != "" {
				name = holder.PerPodService + "/" + holder.Member
			}
			entry.Holders = append(entry.Holders, name)
		}
		slices.Sort(entry.Holders)
		ledger[allocation.Spec.Address] = entry
	}
	return ledger
}

func ingressIPs(service *corev1.Service) (ips []string) {
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		ips = append(ips, ingress.IP)
	}
	return ips
}
