//go:build linux

package platforms_test

import (
	"context"
	"net/netip"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/perpod/perpod/api/v1alpha1"
)

var (
	ipvs          = []string{"--proxy-mode=ipvs"}
	ipvsStrictARP = []string{"--proxy-mode=ipvs", "--ipvs-strict-arp"}
)

func TestIPVSWithStrictARP(t *testing.T) {
	c := newCluster(t, platform{nodes: ethernet, proxyFlags: ipvsStrictARP})
	c.checkHealthy()
	c.checkIPVSCarriesTraffic()
	c.checkNodePortsAreClosed()

	c.setPolicy(corev1.ServiceExternalTrafficPolicyCluster)
	c.awaitTraffic()
	c.setPolicy(corev1.ServiceExternalTrafficPolicyLocal)
	c.awaitTraffic()
	c.checkFailover()
}

// kube-proxy puts every Service's address on an interface of every node, so each node's kernel answers ARP for it.
// The nodes have balance-alb bonds, whose answers come from MACs that are not the node's usual one.
func TestIPVSWithoutStrictARPIsReportedUntilItIsSet(t *testing.T) {
	c := newCluster(t, platform{nodes: bond("mode balance-alb"), proxyFlags: ipvs})
	for _, n := range c.nodes {
		n.awaitTroubles(v1alpha1.TroubleKernelAnswers)
	}
	// Any node may get a client's packets, and every node steers.
	c.awaitTraffic()
	c.checkIPVSCarriesTraffic()
	c.setPolicy(corev1.ServiceExternalTrafficPolicyCluster)
	c.awaitTraffic()
	eventually(t, func(t *assert.CollectT) {
		assert.Greater(t, len(c.clients[0].whoHas(t, c.address[0])), 1, "MACs that answer")
	})

	for _, n := range c.nodes {
		n.proxy.kill()
		n.startProxy(ipvsStrictARP...)
	}
	for _, n := range c.nodes {
		n.awaitTroubles()
	}
	c.checkHealthy()
}

func (c *cluster) setPolicy(policy corev1.ServiceExternalTrafficPolicy) {
	for _, member := range c.members {
		member.setPolicy(policy)
	}
}

// checkIPVSCarriesTraffic shows that kube-proxy has not fallen back on another mode.
func (c *cluster) checkIPVSCarriesTraffic() {
	c.t.Helper()
	for _, n := range c.nodes {
		var connections []byte
		require.NoError(c.t, n.Do(func() (err error) {
			connections, err = os.ReadFile("/proc/thread-self/net/ip_vs_conn")
			return err
		}))
		for _, protocol := range protocols {
			assert.Contains(c.t, string(connections), "\n"+string(protocol)+" ", "connections of IPVS on %s", n.name)
		}
	}
}

// checkNodePortsAreClosed shows that a node's own programs cannot be reached at the Services' address, though IPVS makes it a local one.
func (c *cluster) checkNodePortsAreClosed() {
	c.t.Helper()
	const speakerMetrics = 7572
	client := c.clients[0]
	connect := func(address netip.Addr) error {
		ctx, cancel := context.WithTimeout(c.t.Context(), attemptTimeout)
		defer cancel()
		conn, err := client.dial(ctx, corev1.ProtocolTCP, netip.AddrPortFrom(address, speakerMetrics))
		if err != nil {
			return err
		}
		return conn.Close()
	}
	for family, announcer := range c.awaitAnnouncers(c.nodes...) {
		eventually(c.t, func(t *assert.CollectT) { assert.NoError(t, connect(announcer.addresses[family])) })
		assert.Error(c.t, connect(c.address[family]))
	}
}
