// Which IP addresses are on the public internet, after IANA's registries of special-purpose addresses.
import type * as Net from 'node:net';

const NOT_PUBLIC_V4 = [
  '0.0.0.0/8', // this host
  '10.0.0.0/8', // private
  '100.64.0.0/10', // carrier-grade NAT
  '127.0.0.0/8', // loopback
  '168.63.129.16/32', // Azure's services for each of its machines
  '169.254.0.0/16', // link-local
  '172.16.0.0/12', // private
  '192.0.0.0/24', // protocol assignments
  '192.0.2.0/24', // documentation
  '192.88.99.0/24', // 6to4 relays
  '192.168.0.0/16', // private
  '198.18.0.0/15', // benchmarks
  '198.51.100.0/24', // documentation
  '203.0.113.0/24', // documentation
  '224.0.0.0/3', // multicast, reserved and broadcast
];

/** A host that has only IPv6 reaches IPv4 through these, so each is as public as its IPv4 address. */
const NAT64 = '64:ff9b::';
/** All else is refused: loopback, IPv4-mapped, unique local, link-local, multicast and unassigned. */
const GLOBAL_V6 = ['2000::/3', `${NAT64}/96`];
const NOT_PUBLIC_V6 = [
  '2001::/23', // protocol assignments, such as Teredo
  '2001:db8::/32', // documentation
  '2002::/16', // 6to4
  '3fff::/20', // documentation
  ...NOT_PUBLIC_V4.map((range) => NAT64 + range.replace(/\d+$/, (bits) => String(96 + +bits))),
];

// eslint-disable-next-line @typescript-eslint/no-require-imports -- most hosts need never load it
const net = (): typeof Net => require('node:net') as typeof Net;

function listOf(ranges: string[], family: Net.IPVersion): Net.BlockList {
  const list = new (net().BlockList)();
  for (const [address = '', bits] of ranges.map((range) => range.split('/'))) {
    list.addSubnet(address, Number(bits), family);
  }
  return list;
}

let lists: Record<'v4' | 'v6' | 'global', Net.BlockList> | undefined;

/** False for anything that is not an address. */
export function isPublic(address: string): boolean {
  lists ??= {
    v4: listOf(NOT_PUBLIC_V4, 'ipv4'),
    v6: listOf(NOT_PUBLIC_V6, 'ipv6'),
    global: listOf(GLOBAL_V6, 'ipv6'),
  };
  if (net().isIPv4(address)) return !lists.v4.check(address, 'ipv4');
  return lists.global.check(address, 'ipv6') && !lists.v6.check(address, 'ipv6');
}

/** Whether a URL's `hostname` shows, without a DNS lookup, that it is not public. */
export function isLocalHost(hostname: string): boolean {
  const host = hostname.replace(/^\[|\]$/g, '');
  return net().isIP(host) ? !isPublic(host) : /(?:^|\.)localhost\.?$/.test(host);
}
