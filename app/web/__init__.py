"""What shops' pages load: the script, the API's TypeScript types, and the demo's storefront."""
