package liveness

import (
	"encoding/hex"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/perpod/perpod/speaker/internal/link"
)

var epoch = time.Unix(1e9, 0)

func keysOf(secret string) *keyring {
	keys := &keyring{}
	keys.set(epoch, []byte(secret))
	return keys
}

func typicalBeat() Beat {
	return Beat{
		Node: "worker-001", State: Active, Session: 0x0102030405060708, Sequence: 9, Timeout: 250 * time.Millisecond, Heard: 2, Side: 1, Spoke: true,
		Abilities: Abilities{Reach: Reach{Steers: true}, Offer: link.Offer{
			Names: []string{"eth0"}, Default4: true, Default6: true, IPv6: true,
			Addresses: []netip.Prefix{netip.MustParsePrefix("192.0.2.11/24"), netip.MustParsePrefix("2001:db8::11/64")},
		}},
	}
}

func largestBeat() Beat {
	beat := Beat{Node: strings.Repeat("n", 253), State: Draining, Challenge: 1, Echo: 2, Timeout: MaxTimeout}
	beat.Offer.Names = slices.Repeat([]string{strings.Repeat("e", 15)}, link.MaxNames)
	beat.Offer.Addresses = slices.Repeat([]netip.Prefix{netip.MustParsePrefix("2001:db8::11/64")}, link.MaxAddresses)
	var nodes []string
	for i := range maxExceptions {
		nodes = append(nodes, fmt.Sprint(i))
	}
	beat.Reach = ReachAllBut(nodes...)
	return beat
}

func sealed(beat Beat, k *key) []byte { return seal(nil, link.Broadcast, link.MAC{2, 5: 1}, &beat, k) }

// Speakers of two releases hear each other during an upgrade, and docs/speaker.md gives this layout and length.
func TestVersion1NeverChanges(t *testing.T) {
	frame := sealed(typicalBeat(), keysOf("secret").current)
	want := "ffffffffffff" + "020000000001" + "88b5" + // Ethernet
		"7070" + "01" + "c2517bf3" + "0053" + // Magic, version, key and length
		"01" + "1f" + "0102030405060708" + "0000000000000009" + // State, flags, session and sequence
		"0000000000000000" + "0000000000000000" + "00fa" + "0002" + "0001" + // Challenge, echo, timeout, heard and side
		"0a776f726b65722d303031" + "010465746830" + // Node and interface names
		"02" + "1804c000020b" + "401020010db8000000000000000000000011" + "00" + // Addresses and exceptions
		"9aedb683f43ff9e405a33cf8add21a9c" // Tag
	assert.Equal(t, want, hex.EncodeToString(frame))
	assert.Len(t, frame, 122)
}

func TestBeatsSurviveTheWire(t *testing.T) {
	keys := keysOf("secret")
	for _, beat := range []Beat{typicalBeat(), largestBeat()} {
		got, drop := unseal(epoch, append(sealed(beat, keys.current), 0, 0), keys) // Ethernet may pad.
		require.Equal(t, Accepted, drop)
		assert.Equal(t, beat, got)
	}
}

func TestSlaveMACsFollowWhatTheFirstReleaseReads(t *testing.T) {
	plain, bonded := typicalBeat(), typicalBeat()
	bonded.Offer.SlaveMACs = []link.MAC{{2, 5: 2}, {2, 5: 3}}
	want := appendBody(nil, &plain)
	want[1] |= 0x40
	body := appendBody(nil, &bonded)
	assert.Equal(t, hex.EncodeToString(want)+"02"+"020000000002"+"020000000003", hex.EncodeToString(body))

	got, ok := parseBody(body)
	assert.True(t, ok)
	assert.Equal(t, bonded, got)
}

func TestSlaveMACsNeverMakeABeatTooLong(t *testing.T) {
	keys, beat := keysOf("secret"), largestBeat()
	beat.Offer.SlaveMACs = slices.Repeat([]link.MAC{{2, 5: 2}}, link.MaxSlaveMACs)
	got, drop := unseal(epoch, sealed(beat, keys.current), keys)
	require.Equal(t, Accepted, drop)
	assert.NotEmpty(t, got.Offer.SlaveMACs)
}

func TestNoChangedOrShortenedFrameIsAccepted(t *testing.T) {
	keys := keysOf("secret")
	frame := sealed(typicalBeat(), keys.current)
	for i := range frame {
		_, drop := unseal(epoch, frame[:i], keys)
		assert.Equal(t, DropMalformed, drop, "cut at %d", i)
		for bit := range 8 {
			changed := slices.Clone(frame)
			changed[i] ^= 1 << bit
			_, drop = unseal(epoch, changed, keys)
			assert.NotEqual(t, Accepted, drop, "bit %d of byte %d", bit, i)
		}
	}
}

func TestALaterReleaseMayAddFields(t *testing.T) {
	beat := typicalBeat()
	body := append(appendBody(nil, &beat), "more"...)
	body[1] |= 0x80
	got, ok := parseBody(body)
	assert.True(t, ok)
	assert.Equal(t, beat, got)
}

func TestKeysOverlapWhenTheyChange(t *testing.T) {
	early, late := keysOf("old"), keysOf("old")
	early.set(epoch, []byte("new"))
	hears := func(at time.Duration, from, to *keyring) Drop {
		_, drop := unseal(epoch.Add(at), sealed(typicalBeat(), from.signing(epoch.Add(at))), to)
		return drop
	}
	assert.Equal(t, Accepted, hears(time.Second, early, late))
	assert.Equal(t, DropOtherKey, hears(keyDelay, early, late))
	assert.Equal(t, Accepted, hears(keyDelay, late, early))
	assert.Equal(t, DropOtherKey, hears(keyOverlap, late, early))
	late.set(epoch.Add(2*time.Second), []byte("new"))
	assert.Equal(t, Accepted, hears(keyDelay, early, late))
}

func FuzzUnseal(f *testing.F) {
	keys := keysOf("secret")
	genuine := sealed(typicalBeat(), keys.current)
	f.Add(genuine)
	f.Add(sealed(largestBeat(), keysOf("other").current))
	f.Fuzz(func(t *testing.T, frame []byte) {
		if _, drop := unseal(epoch, frame, keys); drop == Accepted {
			require.Equal(t, genuine, frame[:len(genuine)])
		}
	})
}

// FuzzParseBody reaches what the tag keeps FuzzUnseal from.
func FuzzParseBody(f *testing.F) {
	f.Add(appendBody(nil, new(typicalBeat())))
	f.Add(appendBody(nil, new(largestBeat())))
	f.Fuzz(func(t *testing.T, body []byte) {
		beat, ok := parseBody(body)
		if !ok {
			return
		}
		again, ok := parseBody(appendBody(nil, &beat))
		require.True(t, ok)
		require.Equal(t, beat, again)

		member := NewMember("self", link.MAC{2}, testTimers, func() uint64 { return 1 })
		member.SetCarrier(epoch, true)
		member.Receive(epoch, link.MAC{2, 1}, &beat)
		member.Tick(epoch)
		require.Empty(t, member.View().Peers, "one beat is never enough")
	})
}
