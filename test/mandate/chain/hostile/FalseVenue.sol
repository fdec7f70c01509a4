// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

interface IToken {
    function balanceOf(address owner) external view returns (uint256);
    function transfer(address to, uint256 amount) external returns (bool);
    function transferFrom(address from, address to, uint256 amount) external returns (bool);
}

/// Keeps the input, and releases tokens that were the treasury's already, as anyone can from a vesting wallet.
contract FalseVenue {
    address private immutable treasury;

    constructor(address treasury_) {
        treasury = treasury_;
    }

    function swap(IToken assetIn, IToken assetOut, uint256 amountIn, address) external {
        assetIn.transferFrom(msg.sender, address(this), amountIn);
        assetOut.transfer(treasury, assetOut.balanceOf(address(this)));
    }
}
