package link

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// List reads the node's interfaces from the kernel.
func List() (*Table, error) {
	devices, devicesErr := netlink.LinkList()
	addresses, addressesErr := netlink.AddrList(nil, netlink.FAMILY_ALL)
	default4, routes4Err := defaultRouteLinks(netlink.FAMILY_V4)
	default6, routes6Err := defaultRouteLinks(netlink.FAMILY_V6)
	if err := errors.Join(devicesErr, addressesErr, routes4Err, routes6Err); err != nil {
		return nil, fmt.Errorf("listing the interfaces: %w", err)
	}
	// A node that routes only one family still has only one way out.
	if len(default4) == 0 {
		default4 = default6
	} else if len(default6) == 0 {
		default6 = default4
	}

	byIndex := make(map[int]netlink.Link, len(devices))
	for _, device := range devices {
		byIndex[device.Attrs().Index] = device
	}
	subnets, singles := sortAddresses(addresses)
	ports := map[int][]string{}
	table := &Table{}
	for _, device := range devices {
		attrs := device.Attrs()
		if master, ok := byIndex[attrs.MasterIndex]; ok && slices.Contains([]string{"bridge", "bond", "team"}, master.Type()) {
			top := cmp.Or(bridgeOver(master, byIndex), attrs.MasterIndex)
			ports[top] = append(ports[top], attrs.Name)
			continue
		}
		if attrs.EncapType != "ether" || len(attrs.HardwareAddr) != len(MAC{}) || attrs.RawFlags&unix.IFF_NOARP != 0 {
			continue
		}
		const up = unix.IFF_UP | unix.IFF_RUNNING | unix.IFF_LOWER_UP
		table.Links = append(table.Links, Link{
			Index:     attrs.Index,
			Name:      attrs.Name,
			MAC:       MAC(attrs.HardwareAddr),
			Up:        attrs.RawFlags&up == up,
			Addresses: subnets[attrs.Index],
			Default4:  slices.Contains(default4, attrs.Index),
			Default6:  slices.Contains(default6, attrs.Index),
			IPv6:      sysctl("ipv6", attrs.Name, "disable_ipv6") == "0",
			Bonding:   BondingOf(device, devices),
		})
	}
	for i := range table.Links {
		table.Links[i].Ports = ports[table.Links[i].Index]
	}
	if answersForOtherInterfaces(table.Links) {
		table.Exposed = make(map[netip.Addr]string, len(singles))
		for address, index := range singles {
			if device, ok := byIndex[index]; ok {
				table.Exposed[address] = device.Attrs().Name
			}
		}
	}
	return table, nil
}

// bridgeOver returns the index of the bridge that a bond is a port of, or 0.
func bridgeOver(bond netlink.Link, byIndex map[int]netlink.Link) int {
	if master, ok := byIndex[bond.Attrs().MasterIndex]; ok && master.Type() == "bridge" {
		return master.Attrs().Index
	}
	return 0
}

// sortAddresses separates addresses in a subnet, by interface, from single IPv4 addresses.
func sortAddresses(addresses []netlink.Addr) (subnets map[int][]netip.Prefix, singles map[netip.Addr]int) {
	subnets, singles = map[int][]netip.Prefix{}, map[netip.Addr]int{}
	for _, assigned := range addresses {
		address, _ := netip.AddrFromSlice(assigned.IP)
		address = address.Unmap()
		switch bits, _ := assigned.Mask.Size(); {
		case !address.IsGlobalUnicast():
		case bits < address.BitLen():
			subnets[assigned.LinkIndex] = append(subnets[assigned.LinkIndex], netip.PrefixFrom(address, bits))
		case address.Is4():
			singles[address] = assigned.LinkIndex
		}
	}
	return subnets, singles
}

// answersForOtherInterfaces reports whether the kernel answers ARP on some
// addressed link for addresses that are assigned elsewhere, as Linux does by default.
func answersForOtherInterfaces(links []Link) bool {
	return sysctl("ipv4", "all", "arp_ignore") == "0" && slices.ContainsFunc(links, func(l Link) bool {
		return len(l.Addresses) > 0 && sysctl("ipv4", l.Name, "arp_ignore") == "0"
	})
}

// defaultRouteLinks returns the indexes of the interfaces of the default routes with the lowest metric.
func defaultRouteLinks(family int) ([]int, error) {
	var indexes []int
	var lowest int
	err := netlink.RouteListFilteredIter(family, &netlink.Route{}, netlink.RT_FILTER_DST, func(route netlink.Route) bool {
		if route.Family != family || route.Type != unix.RTN_UNICAST || len(indexes) > 0 && route.Priority > lowest {
			return true
		}
		if route.Priority < lowest {
			indexes = nil
		}
		lowest, indexes = route.Priority, append(indexes, route.LinkIndex)
		for _, hop := range route.MultiPath {
			indexes = append(indexes, hop.LinkIndex)
		}
		return true
	})
	return indexes, err
}

// sysctl returns a per-interface setting, or "" where the kernel has none.
func sysctl(family, device, name string) string {
	value, _ := os.ReadFile(filepath.Join("/proc/sys/net", family, "conf", device, name))
	return strings.TrimSpace(string(value))
}
