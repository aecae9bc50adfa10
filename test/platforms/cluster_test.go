//go:build linux

package platforms_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/perpod/perpod/api/v1alpha1"
	"github.com/perpod/perpod/test/lab/programs"
	"github.com/perpod/perpod/test/lab/vm"
)

// patience bounds every wait. Emulation on a busy machine is very slow, and it only matters when a test fails.
const patience = 5 * time.Minute

// platform is what a test varies.
type platform struct {
	nodes wiring
	// clients are plain Ethernet unless this is set.
	clients wiring
	// proxy is nftablesMode unless this is set, since that starts the fewest programs.
	proxy *proxyMode
	// policies each get a Service for every pod. Unless this is set there is only Local, which cannot do without steering.
	policies []corev1.ServiceExternalTrafficPolicy
}

// cluster is two nodes and two clients on a LAN. The tests take turns, so all have the same subnets.
type cluster struct {
	t         *testing.T
	api       client.Client
	namespace string
	lan       lanSwitch
	nodes     []*node
	clients   []*host
	// members share one address. Each node's pod has some, so whichever node announces must steer the others.
	members []*service
	address dualStack
}

var connect = sync.OnceValues(func() (client.Client, error) {
	log.SetLogger(logr.Discard())
	config, err := clientcmd.BuildConfigFromFlags("https://"+vm.HostPort(os.Getenv(envAPIPort)), os.Getenv(envKubeconfig))
	if err != nil {
		return nil, err
	}
	config.ServerName, config.QPS = "localhost", -1
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), discoveryv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: scheme})
})

// newCluster returns once both speakers have listened for each other.
func newCluster(t *testing.T, p platform) *cluster {
	programs.RequireRoot(t)
	require.True(t, vm.Inside())
	api, err := connect()
	require.NoError(t, err)
	c := &cluster{t: t, api: api, lan: newSwitch(t)}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	c.create(namespace)
	c.namespace = namespace.Name

	if p.clients == nil {
		p.clients = ethernet
	}
	if p.policies == nil {
		p.policies = []corev1.ServiceExternalTrafficPolicy{corev1.ServiceExternalTrafficPolicyLocal}
	}
	c.nodes = []*node{c.addNode(1, p.nodes), c.addNode(2, p.nodes)}
	for _, n := range c.nodes {
		for _, policy := range p.policies {
			c.members = append(c.members, c.addService(policy, n))
		}
	}
	c.address = c.members[0].address
	for _, member := range c.members {
		require.Equal(t, c.address, member.address)
	}
	for _, n := range c.nodes {
		n.routeTo(c.other(n))
		n.startSpeaker()
		n.startProxy(*cmp.Or(p.proxy, &nftablesMode))
	}
	// A balance-alb bond deals its slaves out to clients in turn.
	c.clients = []*host{c.addClient(2, p.clients), c.addClient(3, p.clients)}
	c.awaitAnnouncers(c.nodes...)
	return c
}

// addClient adds a host that never doubts what it has learnt, so only an announcement can correct it.
func (c *cluster) addClient(number int, wire wiring) *host {
	h := newHost(c.t, fmt.Sprint("c", number))
	wire(c.lan, h, uplink)
	h.neverDoubtNeighbors()
	h.join(number)
	return h
}

func (c *cluster) other(n *node) *node { return c.nodes[1-slices.Index(c.nodes, n)] }

// create makes an object that lasts as long as the test.
func (c *cluster) create(object client.Object) {
	c.t.Helper()
	require.NoError(c.t, c.api.Create(c.t.Context(), object))
	c.t.Cleanup(func() { assert.NoError(c.t, c.api.Delete(context.Background(), object)) })
}

// awaitAnnouncers waits until the speakers of some nodes are active, and exactly one of them claims each address.
// It returns that node for IPv4 and for IPv6.
func (c *cluster) awaitAnnouncers(among ...*node) (announcers [2]*node) {
	c.t.Helper()
	eventually(c.t, func(t *assert.CollectT) {
		claims := map[string][]int{} // Places in among.
		for i, n := range among {
			report := n.report(t)
			require.Equal(t, v1alpha1.SpeakerActive, report.State, n.name)
			for _, announcing := range report.Interfaces {
				require.Equal(t, uplink, announcing.Name)
				require.Equal(t, n.mac(t, uplink).String(), announcing.MAC)
				for _, address := range announcing.Addresses {
					claims[address] = append(claims[address], i)
				}
			}
		}
		for family, address := range c.address {
			require.Len(t, claims[address.String()], 1, "nodes that claim %s", address)
			announcers[family] = among[claims[address.String()][0]]
		}
	})
	return announcers
}

// awaitSoleAnswers waits until a client that asks for each address hears only the MAC that its announcer reports.
func (c *cluster) awaitSoleAnswers() {
	c.t.Helper()
	announcers := c.awaitAnnouncers(c.nodes...)
	eventually(c.t, func(t *assert.CollectT) {
		for family, address := range c.address {
			want := []net.HardwareAddr{announcers[family].mac(t, uplink)}
			for _, client := range c.clients {
				require.Equal(t, want, client.whoHas(t, address), "answers to %s for %s", client.name, address)
			}
		}
	})
}

// eventually looks seldom, to leave the emulated processor to what it waits for. It gives up if a daemon has died.
func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	unlessFailed := func(collect *assert.CollectT) {
		if !t.Failed() {
			check(collect)
		}
	}
	require.EventuallyWithT(t, unlessFailed, patience, 500*time.Millisecond)
	if t.Failed() {
		t.FailNow()
	}
}
