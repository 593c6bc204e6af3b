// ESLint's rules for the HTML page's script and for the programs that drive it in tests.
const { configs } = require("@eslint/js");

module.exports = [
  configs.recommended,
  {
    rules: {
      curly: ["error", "multi-line"],
      eqeqeq: "error",
      "max-len": ["error", { code: 120 }],
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      // TypeScript's checker finds these in the page, and knows the browser's own names.
      "no-undef": "off",
      // Names come from strangers' programs, so none may become markup or code.
      "no-eval": "error",
      "no-new-func": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "write"].map((property) => ({ property })),
      ],
    },
  },
  { files: ["tests/**", ".ci/**"], languageOptions: { sourceType: "commonjs" } },
];
