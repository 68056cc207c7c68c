// A module's name is whatever the host's resolver calls it. Scripts see it as a path or a URL.

const URL_LIKE = /^[a-z][\w+.-]*:/i;
const RELATIVE = /^\.\.?(?:\/|$)/;

export const isRelative = (specifier: string): boolean => RELATIVE.test(specifier);

export function folderOf(name: string): string {
  const end = name.lastIndexOf('/');
  return end < 0 ? '.' : name.slice(0, end) || '/';
}

/** Node's are absolute, and code for Node makes specifiers from them. */
export function filenameOf(name: string): string {
  const keep = engine.processSettings() === undefined || name[0] === '/' || URL_LIKE.test(name);
  return keep ? name : `/${name}`;
}

export function urlOf(name: string): string {
  if (URL_LIKE.test(name)) return name;
  const path = name.replace(/^\//, '').replace(/[%?#\\\n\r\t]/g, (c) => encodeURIComponent(c));
  return engine.parseUrl(`file:///${path}`) ?? name;
}

/** A relative specifier, as a path from the top. It starts with `..` if it leads above that. */
export function joined(specifier: string, referrer: string): string {
  if (!referrer.includes('/')) return specifier;
  let folder = referrer.slice(0, referrer.lastIndexOf('/') + 1);
  for (;;) {
    if (specifier.startsWith('./')) {
      specifier = specifier.slice(2);
    } else if (specifier.startsWith('../') && folder !== '') {
      specifier = specifier.slice(3);
      folder = folder.slice(0, folder.lastIndexOf('/', folder.length - 2) + 1);
    } else {
      return folder + specifier;
    }
  }
}

export interface Location {
  specifier: string;
  referrer: string;
  /** A URL's query and fragment. Each gives another instance of the module. */
  suffix: string;
}

/**
 * The other reading of a specifier: as a path from the top, or for `import` as a URL, which may have
 * escapes and a query. Undefined if there is none.
 */
export function asLocation(given: string, referrer: string, isUrl: boolean): Location | undefined {
  let specifier = given;
  let suffix = '';
  if (isUrl) {
    specifier = specifier.replace(/^file:(?:\/\/(?:localhost)?)?(?=\/)/, '');
    const end = specifier.search(/[?#]/);
    if (end > 0) {
      // The module's name will end with it, and must keep its folder.
      suffix = specifier.slice(end).replaceAll('/', '%2F');
      specifier = specifier.slice(0, end);
    }
    try {
      specifier = decodeURIComponent(specifier);
    } catch {
      // A lone `%` stands for itself.
    }
  }
  if (specifier[0] === '/') return { specifier: `.${specifier}`, referrer: '', suffix };
  return specifier === given ? undefined : { specifier, referrer, suffix };
}
