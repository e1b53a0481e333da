// Prints the templates of each layout, as a project that has never had the library synthesizes them.

const { layoutApp, layouts } = require('./apps');
const { Assembly } = require('./assembly');

console.log(JSON.stringify(layouts.map((layout) => new Assembly(layoutApp(layout)).templates)));
