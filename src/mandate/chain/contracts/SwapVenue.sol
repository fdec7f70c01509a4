// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC20, SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";

interface ISwapVenue {
    /// Takes `amountIn` from the caller, and sends what it buys to `to`. The caller must check how much arrived.
    function swap(address assetIn, address assetOut, uint256 amountIn, address to) external;
}

interface IUniswapV2Router {
    function swapExactTokensForTokens(uint256 amountIn, uint256 minOut, address[] calldata path, address to, uint256 by)
        external
        returns (uint256[] memory);
}

/// Swaps through one pair of a Uniswap v2 router. It keeps no funds. Unaudited.
contract SwapVenue is ISwapVenue {
    using SafeERC20 for IERC20;

    IUniswapV2Router public immutable router;

    constructor(IUniswapV2Router router_) {
        router = router_;
    }

    function swap(address assetIn, address assetOut, uint256 amountIn, address to) external {
        IERC20(assetIn).safeTransferFrom(msg.sender, address(this), amountIn);
        IERC20(assetIn).forceApprove(address(router), amountIn);
        address[] memory path = new address[](2);
        (path[0], path[1]) = (assetIn, assetOut);
        router.swapExactTokensForTokens(amountIn, 0, path, to, block.timestamp);
    }
}
