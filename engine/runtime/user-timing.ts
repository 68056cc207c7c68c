// The marks and measures of `performance`, and their observers.
// Globals: PerformanceEntry, PerformanceMark, PerformanceMeasure, PerformanceObserver
// Globals: PerformanceObserverEntryList
export { PerformanceEntry, PerformanceMark, PerformanceMeasure } from './user-timing/entries';
export { PerformanceObserver, PerformanceObserverEntryList } from './user-timing/observers';
export { timeline } from './user-timing/timeline';
