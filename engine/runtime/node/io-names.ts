// The functions and classes of the modules that need I/O, as of Node 24. A name with `*` also has a
// version that ends in `Sync`.

const DNS = `Resolver getDefaultResultOrder getServers lookup lookupService resolve resolve4 resolve6
  resolveAny resolveCaa resolveCname resolveMx resolveNaptr resolveNs resolvePtr resolveSoa resolveSrv
  resolveTlsa resolveTxt reverse setDefaultResultOrder setServers`;

const INSPECTOR = 'Session close open url waitForDebugger';

export const NAMES: Record<string, string | undefined> = {
  _http_agent: 'Agent',
  _http_client: 'ClientRequest',
  _http_common: 'HTTPParser freeParser',
  _http_incoming: 'IncomingMessage',
  _http_outgoing: 'OutgoingMessage',
  _http_server: 'Server ServerResponse',
  _stream_wrap: 'StreamWrap',
  _tls_common: 'SecureContext createSecureContext translatePeerCertificate',
  _tls_wrap: 'Server TLSSocket connect createServer',
  child_process: 'ChildProcess exec* execFile* fork spawn*',
  cluster: 'Worker disconnect fork setupMaster setupPrimary',
  dgram: 'Socket createSocket',
  dns: DNS,
  'dns/promises': DNS,
  domain: 'Domain create createDomain',
  ffi: 'DynamicLibrary dlclose dlopen dlsym',
  fs: `Dir Dirent FileReadStream FileWriteStream ReadStream Stats Utf8Stream WriteStream access*
    appendFile* chmod* chown* close* copyFile* cp* createReadStream createWriteStream fchmod* fchown*
    fdatasync* fstat* fsync* ftruncate* futimes* glob* lchmod* lchown* link* lstat* lutimes* mkdir*
    mkdtemp* mkdtempDisposableSync open* openAsBlob opendir* read* readFile* readdir* readlink* readv*
    realpath* rename* rm* rmdir* stat* statfs* symlink* truncate* unlink* unwatchFile utimes* watch
    watchFile writeFile* writev*`,
  'fs/promises': `access appendFile chmod chown copyFile cp glob lchmod lchown link lstat lutimes mkdir
    mkdtemp mkdtempDisposable open opendir readFile readdir readlink realpath rename rm rmdir stat
    statfs symlink truncate unlink utimes watch writeFile`,
  http: `ClientRequest IncomingMessage OutgoingMessage Server ServerResponse WebSocket createServer get
    request setGlobalProxyFromEnv setMaxIdleHTTPParsers`,
  http2: `Http2ServerRequest Http2ServerResponse connect createSecureServer createServer
    getDefaultSettings getPackedSettings getUnpackedSettings performServerHandshake`,
  https: 'Server createServer get request',
  inspector: INSPECTOR,
  'inspector/promises': INSPECTOR,
  net: `BlockList Server Socket SocketAddress Stream connect createConnection createServer
    setDefaultAutoSelectFamily setDefaultAutoSelectFamilyAttemptTimeout`,
  repl: 'REPLServer Recoverable start writer',
  sea: 'getAsset getAssetAsBlob getAssetKeys getRawAsset',
  sqlite: 'DatabaseSync Session StatementSync backup',
  test: 'after afterEach before beforeEach describe it only run skip suite test todo',
  'test/reporters': 'dot junit lcov spec tap',
  tls: `SecureContext Server checkServerIdentity connect convertALPNProtocols
    createSecureContext createServer getCACertificates getCiphers setDefaultCACertificates`,
  trace_events: 'createTracing getEnabledCategories',
  tty: 'ReadStream WriteStream',
  v8: `DefaultDeserializer DefaultSerializer Deserializer GCProfiler Serializer cachedDataVersionTag
    deserialize getCppHeapStatistics getHeapCodeStatistics getHeapSnapshot getHeapSpaceStatistics
    getHeapStatistics isStringOneByteRepresentation queryObjects serialize setFlagsFromString
    setHeapSnapshotNearHeapLimit startCpuProfile stopCoverage takeCoverage writeHeapSnapshot`,
  vm: `Script compileFunction createContext createScript measureMemory runInContext runInNewContext
    runInThisContext`,
  wasi: 'WASI',
  worker_threads: `Worker isMarkedAsUntransferable markAsUntransferable
    moveMessagePortToContext postMessageToThread receiveMessageOnPort`,
};
