// Where workerd departs from the Fetch standard, a site follows workerd, because its app was written
// for that. Any other tenant follows the standard. docs/http.md lists the departures.

export let isSite = false;

/** It comes before the site's entry is loaded. */
export function becomeSite(): void {
  isSite = true;
}
