// Package vm runs a command under Debian's stock kernel, which has the VLANs, bonds, IPVS and SCTP that
// the machine's own may lack. QEMU emulates the processor, so it needs no KVM, and is many times slower.
//
// The guest sees this machine's files at the same paths. What it writes stays in its own memory.
// Its one network card leads to a namespace that holds nothing but the ports that the caller shares.
package vm
